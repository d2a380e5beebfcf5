package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/laconic-ml/laconic/comm"
)

// An auditLog appends a line of JSON for each job, each roster and each message that leaves a site or a peer.
// Several may share the file, since each line is one write and names its member.
type auditLog struct {
	mu     sync.Mutex
	file   *os.File
	member string
	job    int
	// request names the sums that were last asked for.
	request string
	// fail is told of a line that cannot be written. Nothing more should leave after that.
	fail func(error)
}

func openAuditLog(folder, member string, fail func(error)) (*auditLog, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, "audit.jsonl"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &auditLog{file: file, member: member, fail: fail}, err
}

func (a *auditLog) close() { _ = a.file.Close() } // Each write has been checked.

func (a *auditLog) write(event string, fields map[string]any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	fields["time"], fields["site"], fields["event"] = time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), a.member, event
	if a.job > 0 {
		fields["job"] = a.job
	}
	line, err := json.Marshal(fields)
	if err == nil {
		_, err = a.file.Write(append(line, '\n'))
	}
	if err != nil {
		a.fail(fmt.Errorf("the audit log cannot be written: %w", err))
	}
}

func (a *auditLog) begin(job int, fields map[string]any) {
	a.mu.Lock()
	a.job = job
	a.mu.Unlock()
	a.write("job", fields)
}

func (a *auditLog) roster(r comm.Roster) error {
	a.write("roster", map[string]any{"roster": r.Names, "code": r.Code, "masked": r.Masked})
	return nil
}

func (a *auditLog) asked(request string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.request = request
}

func (a *auditLog) leaving(kind string, bytes int) {
	fields := map[string]any{"kind": kind, "bytes": bytes}
	if kind == "sums" || kind == "masked sums" {
		a.mu.Lock()
		fields["request"] = a.request
		a.mu.Unlock()
	}
	a.write("sent", fields)
}

// end notes how a job ended.
func (a *auditLog) end(err error) {
	if err != nil {
		a.write("end", map[string]any{"error": err.Error()})
	} else {
		a.write("end", map[string]any{})
	}
}
