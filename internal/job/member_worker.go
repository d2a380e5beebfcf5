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
	mu   sync.Mutex
	pace checkpoint.Pace
}

func (w *memberWorker) Features() (total int, own []uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.worker.Features()
}

func (w *memberWorker) Serve(ctx context.Context, request comm.Message) (comm.Message, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	reply, err := w.worker.Serve(ctx, request)
	if err == nil && w.store != nil {
		w.pace.Do(w.save)
	}
	return reply, err
}

// LastReply implements [study.Trainer].
func (w *memberWorker) LastReply() string { return w.worker.LastReply() }

// Peer implements [comm.Gossiper].
func (w *memberWorker) Peer() comm.Peer { return w.worker.Peer() }
