package peer

import (
	"path/filepath"

	"github.com/laconic-ml/laconic/internal/checkpoint"
)

// savedResult is what a peer keeps before it tells the others that it holds the result, since they may
// then leave. The file is removed when the run ends.
type savedResult struct {
	// Pin tells this group from others with the same names.
	Pin    string `json:"pin"`
	Result []byte `json:"result"`
}

func (e *Engine) savedPath() string { return filepath.Join(e.State, e.Invite.Name+".result") }

func (e *Engine) save(result []byte) error {
	return checkpoint.Write(e.savedPath(), savedResult{e.Invite.Certificate.Pin, result}, nil)
}

// saved returns the saved result, or nil if there is none that is whole and of this group.
func (e *Engine) saved() []byte {
	var s savedResult
	if _, err := checkpoint.Read(e.savedPath(), &s); err != nil || s.Pin != e.Invite.Certificate.Pin {
		return nil
	}
	return s.Result
}
