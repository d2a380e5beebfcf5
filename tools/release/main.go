// Release builds laconic's archives and their checksums. Run it at the top of the repository:
//
//	go run ./tools/release [-o dist] [-targets linux/amd64,...] VERSION
//
// An archive holds the binary, shell completions, the manual, the example data, and the licences of
// laconic and of the modules linked into it. The same commit and Go release give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

const (
	command    = "./cmd/laconic"
	allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
)

var licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice)`)

// A release is what the archives of one version share.
type release struct {
	version string
	date    time.Time
	scratch string
	files   []file
}

func main() {
	log.SetFlags(0)
	folder := flag.String("o", "dist", "the `folder` for the archives")
	targets := flag.String("targets", allTargets, "the `systems` to build for")
	onlyLicences := flag.String("licences", "", "only print the licences of the modules linked for this `system`, as a wheel needs")
	flag.Parse()
	if *onlyLicences != "" {
		text, err := licences(*onlyLicences)
		if err != nil {
			log.Fatal("release: ", err)
		}
		fmt.Printf("%s", text)
		return
	}
	if flag.NArg() != 1 {
		log.Fatal("usage: go run ./tools/release [-o FOLDER] [-targets OS/ARCH,...] VERSION")
	}
	if err := run(flag.Arg(0), *folder, strings.Split(*targets, ",")); err != nil {
		log.Fatal("release: ", err)
	}
}

func run(version, folder string, targets []string) error {
	scratch, err := os.MkdirTemp("", "laconic-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r := &release{version: version, scratch: scratch}
	if err := errors.Join(os.MkdirAll(folder, 0o777), r.addSources()); err != nil {
		return err
	}
	if err := r.addCompletions(); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, target := range targets {
		name, archive, err := r.archive(target)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, name), archive, 0o666); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(folder, name))
	}
	return os.WriteFile(filepath.Join(folder, "laconic-"+version+"-checksums.txt"), sums.Bytes(), 0o666)
}

// addSources takes the date and the documents from the repository.
func (r *release) addSources() error {
	date, err := output(nil, "git", "log", "-1", "--format=%cI")
	if err != nil {
		return err
	}
	if r.date, err = time.Parse(time.RFC3339, strings.TrimSpace(date)); err != nil {
		return err
	}
	names, err := output(nil, "git", "ls-files", "LICENSE", "README.md", "CHANGELOG.md", "docs", "examples")
	if err != nil {
		return err
	}
	for _, name := range strings.Fields(names) {
		content, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		r.files = append(r.files, file{name, 0o644, content})
	}
	return nil
}

// addCompletions asks a binary for this machine to print its shell completions.
func (r *release) addCompletions() error {
	binary, err := r.build(runtime.GOOS + "/" + runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, c := range []struct{ shell, name string }{
		{"bash", "laconic.bash"}, {"fish", "laconic.fish"}, {"powershell", "laconic.ps1"}, {"zsh", "_laconic"},
	} {
		script, err := output(nil, binary, "completion", c.shell)
		if err != nil {
			return err
		}
		r.files = append(r.files, file{"completions/" + c.name, 0o644, []byte(script)})
	}
	return nil
}

// build compiles the command for a target and returns the binary's path.
func (r *release) build(target string) (string, error) {
	binary := filepath.Join(r.scratch, target, "laconic")
	if strings.HasPrefix(target, "windows/") {
		binary += ".exe"
	}
	linker := "-s -w -X github.com/laconic-ml/laconic/internal/cli.version=" + r.version
	_, err := output(goEnvironment(target), "go", "build", "-trimpath", "-ldflags", linker, "-o", binary, command)
	return binary, err
}

// archive returns the name and the bytes of a target's archive.
func (r *release) archive(target string) (string, []byte, error) {
	binary, err := r.build(target)
	if err != nil {
		return "", nil, err
	}
	content, err := os.ReadFile(binary)
	if err != nil {
		return "", nil, err
	}
	notices, err := licences(target)
	if err != nil {
		return "", nil, err
	}
	files := append([]file{{filepath.Base(binary), 0o755, content}, {"THIRD-PARTY-LICENSES", 0o644, notices}}, r.files...)
	top := "laconic-" + r.version + "-" + strings.ReplaceAll(target, "/", "-")
	for i := range files {
		files[i].name = path.Join(top, files[i].name)
	}
	pack, extension := packTar, ".tar.gz"
	if filepath.Ext(binary) == ".exe" {
		pack, extension = packZip, ".zip"
	}
	var packed bytes.Buffer
	err = pack(&packed, files, r.date)
	return top + extension, packed.Bytes(), err
}

// licences joins the licences and notices of the modules that a target's binary links.
func licences(target string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Dir}}{{end}}{{end}}"
	modules, err := output(goEnvironment(target), "go", "list", "-deps", "-f", format, command)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	seen := map[string]bool{}
	for line := range strings.Lines(modules) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if seen[module] {
			continue
		}
		seen[module] = true
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenceName.MatchString(entry.Name()) {
				continue
			}
			content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&text, "==== %s: %s\n\n%s\n", module, entry.Name(), content)
		}
	}
	return text.Bytes(), nil
}

func goEnvironment(target string) []string {
	system, architecture, _ := strings.Cut(target, "/")
	return []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + architecture}
}

// output runs a program with some more environment variables, and returns what it prints.
func output(environment []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), environment...)
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(text), nil
}
