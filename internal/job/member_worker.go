package job

import (
	"context"
	"sync"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/checkpoint"
)

// memberWorker saves its state now and then, between requests.
type memberWorker struct {
	savedWorker
	rank int
	// fingerprint hashes the worker's rows. It is nil if the member does not reveal that.
	fingerprint func() fingerprint
	mu          sync.Mutex
	pace        checkpoint.Pace
}

func (w *memberWorker) Features() (total int, own []uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.worker.Features()
}

func (w *memberWorker) Serve(ctx context.Context, request comm.Message) (comm.Message, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if request.Op == opFingerprint && w.fingerprint != nil {
		return fingerprintReply(w.fingerprint()), nil
	}
	reply, err := w.worker.Serve(ctx, request)
	if err == nil && w.store != nil {
		w.pace.Do(w.save)
	}
	return reply, err
}

func (w *memberWorker) lastModel() []float64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.worker.LastModel()
}

// LastReply implements [study.Trainer].
func (w *memberWorker) LastReply() string { return w.worker.LastReply() }

// Peer implements [comm.Gossiper].
func (w *memberWorker) Peer() comm.Peer { return w.worker.Peer() }
