package laconic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/checkpoint"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// SiteMinRows is the [MemberOptions].MinRows of a site.
const SiteMinRows = 5

// MemberOptions are the settings that belong to one process, whatever the others ask.
type MemberOptions struct {
	// Name is what others' messages call this member, such as "site north".
	Name string
	// MinRows refuses to take part with fewer rows, or to send a Hessian if any column is non-zero in fewer.
	MinRows int
	// RevealLoneRows takes part even if a class has only one row here, which the sums then spell out.
	// It matters only with MinRows.
	RevealLoneRows bool
	// Peer is for a graph of peers: the worker takes part for all features, and auto sends least.
	Peer bool
	// Fingerprint puts a hash of the rows in the offer even without Options.Checkpoint, for a leader
	// that keeps checkpoints or that must know a restarted member's rows to be the same.
	Fingerprint bool
	// Agreed, if set, is shown each job, as a model without weights, with its C and number of workers.
	Agreed func(job *model.Model, c float64, workers int)
}

// Member is one process's part in a job that a [comm.Engine] runs. The options of the member that decides
// the job state the problem; of the others', only Threads, Checkpoint and Notice count.
type Member struct {
	options Options
	own     MemberOptions
	offer   []byte
	rows    *data.Dataset
	print   fingerprint

	// mu lets an engine lead on one goroutine and serve on another.
	mu        sync.Mutex
	conformed bool
	job       []byte
	worker    *memberWorker
	start     time.Time
	best      []float64
}

// NewMember returns the member that holds these rows, read with ReadOptions.Shares set. A coordinator has
// nil rows.
func NewMember(rows *data.Dataset, options Options, own MemberOptions) (*Member, error) {
	options.peer = own.Peer
	if err := options.Validate(); err != nil {
		return nil, err
	}
	m := &Member{options: options, own: own, rows: rows}
	store, err := options.checkpoints()
	if err != nil {
		return nil, err
	}
	if rows == nil {
		// This much can be refused before anyone is waited for.
		spec := options.baseSpec(1)
		if err = options.checkSpec(spec); err == nil && store != nil {
			_, _, err = store.load(spec)
		}
		return m, err
	}
	if err := rows.Validate(); err != nil {
		return nil, err
	}
	if n := countedRows(rows); n < own.MinRows {
		return nil, fmt.Errorf("refusing to take part with %d rows of positive weight: sums over fewer than %d would spell them out", n, own.MinRows)
	}
	if own.MinRows > 0 && !own.RevealLoneRows {
		if class := slices.Index(classRows(rows), 1); class >= 0 {
			return nil, fmt.Errorf("refusing to take part with only one row of class %q, which the gradients would spell out: "+
				"remove that row, or allow it with --reveal-lone-rows", rows.Schema.Classes[class])
		}
	}
	if store != nil || own.Fingerprint {
		m.print = fingerprintOf(rows, options.threads())
	}
	m.offer, err = terms{Name: cmp.Or(own.Name, "a worker"), Schema: rows.Schema, Rows: m.print.Set}.encode()
	return m, err
}

func countedRows(rows *data.Dataset) int {
	n := rows.X.Rows
	for _, weight := range rows.Weight {
		if weight == 0 {
			n--
		}
	}
	return n
}

// Train runs the job on the engine. Its result and error are as for [Train].
func (m *Member) Train(ctx context.Context, engine comm.Engine) (*Result, error) {
	end, failure := engine.Run(ctx, m)
	if end.Result == nil {
		return nil, failure
	}
	result, err := m.Result(end)
	return result, errors.Join(failure, err)
}

// Result returns the model that a job ended with. Its time runs from the agreement on the job.
func (m *Member) Result(end comm.Ending) (*Result, error) {
	job, err := decodeJob(end.Job)
	if err != nil {
		return nil, err
	}
	outcome, err := decodeOutcome(end.Result, job.Spec)
	if err != nil {
		return nil, err
	}
	outcome.Round, outcome.Bytes, outcome.LinkSeconds = end.Traffic.Rounds, end.Traffic.Bytes, end.Traffic.LinkSeconds
	return newResult(job.Spec, &job.Schema, outcome, m.began()), nil
}

// began returns when the first job was agreed, which is now if none has been.
func (m *Member) began() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.start.IsZero() {
		m.start = time.Now()
	}
	return m.start
}

// Offer implements [comm.Member]. It holds the rows' schema and fingerprint.
func (m *Member) Offer() []byte { return m.offer }

// Merge implements [comm.Member].
func (m *Member) Merge(a, b []byte) ([]byte, error) {
	second, err := decodeOffer(b)
	if err != nil || a == nil {
		return b, err
	}
	first, err := decodeOffer(a)
	if err != nil {
		return nil, err
	}
	schema, err := data.Merge([]data.Schema{first.Schema, second.Schema}, []string{cell.Printable(first.Name), cell.Printable(second.Name)}, nil)
	if err != nil {
		return nil, err
	}
	const others = " (or another)"
	return terms{Name: strings.TrimSuffix(first.Name, others) + others, Schema: schema, Rows: first.Rows + second.Rows}.encode()
}

// Decide implements [comm.Member].
func (m *Member) Decide(merged []byte, size int) ([]byte, error) {
	job, err := decodeOffer(merged)
	if err != nil {
		return nil, err
	}
	// This merge gives the notices, once, and is the only one for a single offer.
	if job.Schema, err = data.Merge([]data.Schema{job.Schema}, []string{"a participant"}, m.options.Notice); err != nil {
		return nil, err
	}
	if !m.options.Regression() && len(job.Schema.Classes) == 0 {
		return nil, errors.New("no rows to train on")
	}
	if job.Spec, err = m.options.spec(&job.Schema, size); err != nil {
		return nil, err
	}
	job.Name = ""
	return job.encode()
}

// Worker implements [comm.Member].
func (m *Member) Worker(encoded []byte, rank int) (comm.Worker, error) {
	m.began()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.worker != nil && slices.Equal(encoded, m.job) && rank == m.worker.rank {
		return m.worker, nil
	}
	job, err := decodeJob(encoded)
	if err != nil {
		return nil, err
	}
	rows, columns, err := m.shard(&job.Schema)
	if err != nil {
		return nil, err
	}
	if m.own.Agreed != nil {
		m.own.Agreed(newModel(job.Spec, &job.Schema, &method.Outcome{L2: job.Spec.L2}), job.Spec.C, job.Spec.Workers)
	}
	w := &memberWorker{rank: rank}
	w.worker = method.NewWorker(rows, job.Spec, rank, method.WorkerOptions{
		Threads: m.options.threads(), MinRows: m.own.MinRows, AllFeatures: m.own.Peer, Columns: columns,
	})
	if store := m.store(); store != nil {
		w.savedWorker = store.restore(w.worker, job.Spec, rank, m.print)
	}
	m.job, m.worker = encoded, w
	return w, nil
}

// store returns the checkpoints' folder, which NewMember has prepared, for use on one goroutine.
func (m *Member) store() *checkpoints {
	if m.options.Checkpoint == "" {
		return nil
	}
	return &checkpoints{folder: m.options.Checkpoint, notice: m.options.notice}
}

// shard returns the rows in the job's classes. Where it can, it leaves their columns as they are, which
// saves a copy, and returns those columns' numbers in the job.
func (m *Member) shard(job *data.Schema) (rows *data.Dataset, columns []uint32, err error) {
	if job.Table != nil || m.rows.Schema.Table != nil || m.own.Peer {
		err = m.conform(job)
		return m.rows, nil, err
	}
	columns = make([]uint32, 0, m.rows.X.Cols+1)
	for _, j := range m.rows.Schema.Match(job) {
		if j < 0 {
			return nil, nil, errors.New("the job lacks some of this process's features")
		}
		columns = append(columns, uint32(j))
	}
	rows = new(*m.rows)
	rows.Y, err = m.rows.ClassesIn(job)
	return rows, columns, err
}

// conform replaces the rows by a copy in the job's columns and classes, which can be done once.
func (m *Member) conform(job *data.Schema) error {
	if m.conformed {
		if !reflect.DeepEqual(*job, m.rows.Schema) {
			return errors.New("the job's columns or classes have changed since this process joined: run the same command again")
		}
		return nil
	}
	rows, err := m.rows.Conform(*job)
	if err == nil {
		m.rows, m.conformed = rows, true
	}
	return err
}

// Lead implements [comm.Member].
func (m *Member) Lead(ctx context.Context, encoded []byte, group comm.Group) ([]byte, error) {
	start := m.began()
	job, err := decodeJob(encoded)
	if err != nil {
		return nil, err
	}
	hooks, err := m.options.hooks(job.Spec, &job.Schema, start)
	if err != nil {
		return nil, err
	}
	if latest := m.latest(); len(latest) == (job.Spec.Features+1)*job.Spec.Outputs() {
		hooks.Init = latest
	}
	if wary, ok := group.(comm.Wary); ok {
		wary.Expect(job.Spec.Features + 1)
	}
	ctx, cancel := m.options.limitTime(ctx, start)
	defer cancel()
	outcome, failure := m.store().run(ctx, group, job.Spec, hooks, job.Rows, nil)
	if outcome == nil {
		return nil, nameClass(failure, &job.Schema)
	}
	if outcome.Status == "" {
		outcome.Status = objective.Interrupted
	}
	m.mu.Lock()
	m.best = outcome.Weights
	m.mu.Unlock()
	result, err := encodeOutcome(outcome)
	return result, errors.Join(failure, err)
}

// latest returns the model to take over from: the last that a peer was sent, or the best that it led to.
func (m *Member) latest() []float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.worker; w != nil && m.own.Peer {
		w.mu.Lock()
		defer w.mu.Unlock()
		if weights := w.worker.Model(); weights != nil {
			return weights
		}
	}
	return m.best
}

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

// Peer implements [comm.Gossiper].
func (w *memberWorker) Peer() comm.Peer { return w.worker.Peer() }
