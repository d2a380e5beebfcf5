package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"time"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

// training trains on each file with 8 workers, and prints the share of the CPU profile that is in the codec package.
func training(files []string) error {
	folder, err := os.MkdirTemp("", "laconic")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	profile := filepath.Join(folder, "cpu.prof")
	fmt.Println("| data | features | rounds | bytes | in the codec |\n|---|--:|--:|--:|--:|")
	for _, path := range files {
		rows, err := data.Read(context.Background(), []string{path}, data.ReadOptions{})
		if err != nil {
			return err
		}
		result, err := profileTraining(rows, profile)
		if err != nil {
			return err
		}
		top, err := exec.Command("go", "tool", "pprof", "-top", "-nodefraction=0", "-focus=laconic/codec", profile).Output()
		if err != nil {
			return err
		}
		share := regexp.MustCompile(`accounting for \S+, (\S+) of \S+ total`).FindSubmatch(top)
		if share == nil {
			return fmt.Errorf("pprof printed no totals: %s", top)
		}
		fmt.Printf("| %s | %d | %d | %d | %s |\n", filepath.Base(path), rows.X.Cols, result.Rounds, result.Bytes, share[1])
	}
	return nil
}

func profileTraining(rows *data.Dataset, path string) (*laconic.Result, error) {
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		return nil, err
	}
	// A short job is repeated, for enough samples.
	var result *laconic.Result
	for start := time.Now(); err == nil && time.Since(start) < 3*time.Second; {
		result, err = laconic.Train(context.Background(), rows, laconic.Options{Workers: 8})
	}
	pprof.StopCPUProfile()
	return result, errors.Join(err, file.Close())
}
