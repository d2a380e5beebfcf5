package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/laconic-ml/laconic/internal/atomicfile"
)

// Each job of a study has a folder STATE/jobs/NUMBER. The checkpoint of the job in hand lies in STATE itself, and
// moves to its folder when another job starts.

const checkpointFile, jobFile = "model.checkpoint", "job.json"

func jobFolder(state string, number int) string {
	return filepath.Join(state, "jobs", strconv.Itoa(number))
}

// A jobRecord says what a job was, and whether it is done.
type jobRecord struct {
	// Job holds all that tells one job from another.
	Job  json.RawMessage `json:"job"`
	Done bool            `json:"done"`

	folder string
	number int
}

// openJob returns the last job if it is the same and is not done, and otherwise starts another.
func openJob(state string, identity any) (*jobRecord, error) {
	text, err := json.Marshal(identity)
	if err != nil {
		return nil, err
	}
	last, err := lastJob(state)
	if err != nil {
		return nil, err
	}
	same := sameText(last.Job, text)
	if same && !last.Done {
		return last, nil
	}
	// With no earlier job on record, a checkpoint is one from before jobs had folders, and may be this job's.
	if !same && last.number > 0 {
		if err := last.shelve(state); err != nil {
			return nil, err
		}
	}
	r := &jobRecord{Job: text, number: last.number + 1, folder: jobFolder(state, last.number+1)}
	return r, r.save()
}

func sameText(stored, compact []byte) bool {
	var b bytes.Buffer
	return json.Compact(&b, stored) == nil && bytes.Equal(b.Bytes(), compact)
}

// lastJob returns one with the number 0 if there is none. Sites that share the state folder make folders too, but
// only for jobs that have been recorded.
func lastJob(state string) (*jobRecord, error) {
	last := &jobRecord{folder: jobFolder(state, 0)}
	entries, err := os.ReadDir(filepath.Dir(last.folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil && number > last.number {
			last.number, last.folder = number, jobFolder(state, number)
		}
	}
	// A record that cannot be read is of some other job.
	if text, err := os.ReadFile(filepath.Join(last.folder, jobFile)); err == nil && json.Unmarshal(text, last) != nil {
		last.Job = nil
	}
	return last, nil
}

// shelve moves the checkpoint, if there is one, into the job's folder.
func (r *jobRecord) shelve(state string) error {
	if _, err := os.Stat(filepath.Join(state, checkpointFile)); err != nil {
		return nil //nolint:nilerr // There is none to move.
	}
	if err := os.MkdirAll(r.folder, 0o700); err != nil {
		return err
	}
	return os.Rename(filepath.Join(state, checkpointFile), filepath.Join(r.folder, checkpointFile))
}

func (r *jobRecord) save() error {
	if err := os.MkdirAll(r.folder, 0o700); err != nil {
		return err
	}
	return writeJSON(filepath.Join(r.folder, jobFile), r)
}

func writeJSON(path string, object any) error {
	text, err := json.MarshalIndent(object, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, append(text, '\n'))
}
