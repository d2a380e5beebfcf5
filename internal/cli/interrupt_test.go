//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

func TestInterruptSavesBesideAnExistingModel(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "model")
	check(os.WriteFile(path, []byte("earlier"), 0o600))
	// This method needs far more rounds than the pipe has room for rows of the trace.
	cmd := exec.Command("laconic", "train", "../../examples/cancer.svm", "-o", path, "--trace", "/dev/stdout",
		"--workers", "2", "--method", "cocoa", "--no-intercept", "--tol", "1e-12")
	trace, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	rows := bufio.NewReader(trace)
	for range 5 {
		_, err := rows.ReadString('\n')
		check(err)
	}
	check(cmd.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, rows)
	check(err)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitUncertified {
		t.Fatalf("got %v, want exit status 3", err)
	}
	if content, _ := os.ReadFile(path); !bytes.Equal(content, []byte("earlier")) {
		t.Error("the earlier model was replaced")
	}
	m, err := model.Load(path + ".interrupted")
	check(err)
	if m.Training.Status != objective.Interrupted {
		t.Errorf("status %s", m.Training.Status)
	}
}
