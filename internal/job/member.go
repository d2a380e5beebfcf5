package job

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
)

// MemberOptions are the settings that belong to one process, whatever the others ask.
type MemberOptions struct {
	// Name is what others' messages call this member, such as "site north".
	Name string
	// MinRows, if positive, makes the member keep the rules of a site: nothing that it names, and no total that
	// it has a part in, rests on fewer rows or groups. All members with rows must set it, or none.
	MinRows int
	// RevealLoneRows waives that for classes.
	RevealLoneRows bool
	// Study holds the settings that only such a job has.
	Study StudyOptions
	// Peer is for a graph of peers: the worker takes part for all features, and auto sends least.
	Peer bool
	// Fingerprint puts a hash of the rows in the offer even without Options.Checkpoint, for a leader
	// that keeps checkpoints or that must know a restarted member's rows to be the same.
	Fingerprint bool
	// SameProblem refuses a job with members that set it too and were given another problem. It is for
	// the ranks of an MPI job, where each has options of its own and none should win silently.
	SameProblem bool
	// Notices holds what reading the rows has told of them, for the member that decides the job to pass on. They
	// may quote the rows, and are not sent with MinRows.
	Notices []string
	// Agreed, if set, is shown each job, as a model without weights, with its C and number of workers.
	Agreed func(job *model.Model, c float64, workers int)
}

// Member is one process's part in a job that a [comm.Engine] runs. The settings of the member that
// decides the job state the problem; of the others', only Threads, Checkpoint and Notice count.
type Member struct {
	settings *Settings
	own      MemberOptions
	offer    []byte
	rows     *data.Dataset
	print    fingerprint
	// site is nil unless the member keeps the rules of one.
	site *studySite
	// worker is the last that was made for all of the rows.
	worker atomic.Pointer[memberWorker]

	// mu lets an engine lead on one goroutine and serve on another.
	mu        sync.Mutex
	masked    bool
	conformed bool
	job       []byte
	start     time.Time
	best      []float64
	// delivered says that best is the last model that the workers were sent.
	delivered bool
	// tuning is the last search that the member led.
	tuning *StudyTuning
}

// NewMember returns the member that holds these rows, which are nil for a coordinator. The settings must
// be valid.
func NewMember(rows *data.Dataset, s *Settings, own MemberOptions) (*Member, error) {
	m, store := &Member{settings: s, own: own, rows: rows}, s.checkpoints()
	if err := s.prepareCheckpoints(); err != nil {
		return nil, err
	}
	if rows == nil {
		// This much can be refused before anyone is waited for.
		err := m.leading().checkMethodWithWorkers()
		if err == nil && store != nil && own.Study.Tune == nil {
			_, _, err = store.load(&s.Spec)
		}
		return m, err
	}
	if err := rows.Validate(); err != nil {
		return nil, err
	}
	name := cmp.Or(own.Name, "a worker")
	if own.MinRows > 0 {
		return m, m.joinStudy(name)
	}
	if store != nil || own.Fingerprint {
		m.print = fingerprintOf(rows, s.Threads)
	}
	offer := terms{Name: name, Schema: rows.Schema, Rows: m.print.Set, Notices: noticesOf(name, own.Notices)}
	if own.SameProblem {
		offer.Problem = s.flags()
	}
	var err error
	m.offer, err = offer.encode()
	return m, err
}

// jobOf returns the job that was decided, as this member sees it.
func (m *Member) jobOf(t terms) *job { return &job{m.settings, t.Spec, t.Schema, m.began()} }

// Result returns the model that a job ended with. Its time runs from the agreement on the job.
func (m *Member) Result(end comm.Ending) (*Result, *StudyReport, error) {
	var report *StudyReport
	t, err := decodeJob(end.Job)
	if err == nil && t.Draft != nil {
		report, t, end.Result, err = decodeStudyResult(end.Result)
	}
	if err != nil {
		return nil, nil, err
	}
	outcome, err := decodeOutcome(end.Result, t.Spec)
	if err != nil {
		return nil, nil, err
	}
	outcome.Round, outcome.Bytes, outcome.LinkSeconds = end.Traffic.Rounds, end.Traffic.Bytes, end.Traffic.LinkSeconds
	if report != nil && report.Tuning != nil && m.tuning != nil {
		report.Tuning = m.tuning
	}
	return m.jobOf(t).result(outcome), report, nil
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

// Offer implements [comm.Member]. It holds the rows' schema and fingerprint or, from a site, only names.
func (m *Member) Offer() []byte { return m.offer }

// Merge implements [comm.Member].
func (m *Member) Merge(a, b []byte) ([]byte, error) {
	if isListed(a) || isListed(b) {
		return mergeListed(a, b)
	}
	second, err := decodeOffer(b)
	if err != nil || a == nil {
		return b, err
	}
	first, err := decodeOffer(a)
	if err != nil {
		return nil, err
	}
	merged, err := mergeOffers(first, second)
	if err != nil {
		return nil, err
	}
	return merged.encode()
}

// Decide implements [comm.Member].
func (m *Member) Decide(merged []byte, size int) ([]byte, error) {
	if isListed(merged) {
		return m.decideStudy(merged, size)
	}
	offer, err := decodeOffer(merged)
	if err != nil {
		return nil, err
	}
	offer.Notices.tell(size, m.settings.notice)
	schema, err := offer.Schema.Settle(m.settings.Notice)
	if err != nil {
		return nil, err
	}
	if m.settings.Spec.Family().Classifier && len(schema.Classes) == 0 {
		return nil, errors.New("no rows to train on")
	}
	j, err := newJob(m.settings, schema, size, time.Time{})
	if err != nil {
		return nil, err
	}
	return terms{Schema: j.schema, Rows: offer.Rows, Spec: j.spec}.encode()
}

// Worker implements [comm.Member].
func (m *Member) Worker(encoded []byte, rank int) (comm.Worker, error) {
	t, err := decodeJob(encoded)
	if err != nil {
		return nil, err
	}
	j := m.jobOf(t)
	m.mu.Lock()
	defer m.mu.Unlock()
	if t.Draft != nil || m.site != nil {
		return m.studyWorker(encoded, t, rank)
	}
	if w := m.worker.Load(); w != nil && slices.Equal(encoded, m.job) && rank == w.rank {
		return w, nil
	}
	rows, columns, err := m.shard(&j.schema, m.allFeatures() || method.NeedsAllFeatures(j.spec))
	if err != nil {
		return nil, err
	}
	m.job = encoded
	return m.newWorker(j, rows, rank, round.WorkerOptions{AllFeatures: m.allFeatures(), Columns: columns}, true), nil
}

// newWorker returns a worker for the job. Only one for the whole of the rows is announced, and keeps its state.
func (m *Member) newWorker(j *job, rows *data.Dataset, rank int, options round.WorkerOptions, whole bool) *memberWorker {
	options.Threads = m.settings.Threads
	w := &memberWorker{rank: rank}
	if m.site == nil {
		w.fingerprint = func() fingerprint { return fingerprintOf(rows, options.Threads) }
	}
	if w.worker = method.NewWorker(rows, j.spec, rank, options); !whole {
		return w
	}
	if m.own.Agreed != nil {
		agreed := j.model(&round.Outcome{L2: j.spec.L2, Parameters: j.spec.Parameters})
		agreed.Relative = j.spec.Relative
		m.own.Agreed(agreed, j.spec.C, j.spec.Workers)
	}
	if store := m.settings.checkpoints(); store != nil {
		w.savedWorker = store.restore(w.worker, j.spec, rank, m.print)
	}
	m.worker.Store(w)
	return w
}

// shard returns the rows in the job's classes. Where it can, it leaves their columns as they are, which
// saves a copy, and returns those columns' numbers in the job.
func (m *Member) shard(job *data.Schema, allFeatures bool) (rows *data.Dataset, columns []uint32, err error) {
	if job.Table != nil || m.rows.Schema.Table != nil || allFeatures {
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
	t, err := decodeJob(encoded)
	if err != nil {
		return nil, err
	}
	j := m.jobOf(t)
	if wary, ok := group.(comm.Wary); ok {
		wary.Expect(j.spec.Features + 1)
	}
	if t.Draft != nil {
		return m.leadStudy(ctx, t, group)
	}
	// A shard's own features depend on how a table was split, so the fingerprints in the offers do too.
	if m.settings.Checkpoint != "" && t.Schema.Table != nil && !m.allFeatures() {
		if t.Rows, err = askFingerprint(ctx, group); err != nil {
			return nil, err
		}
	}
	outcome, failure := m.solve(ctx, j, group, m.settings.checkpoints().forRun(j.spec, t.Rows))
	if outcome == nil {
		return nil, failure
	}
	result, err := encodeOutcome(outcome)
	return result, errors.Join(failure, err)
}

// solve runs the method from the latest model that the member knows of.
func (m *Member) solve(ctx context.Context, j *job, group comm.Group, saved *savedRun) (*round.Outcome, error) {
	init, err := j.startingWeights()
	if err != nil {
		return nil, err
	}
	if latest := m.latest(); len(latest) == modelSize(j.spec) {
		init = latest
	}
	ctx, cancel := j.limitTime(ctx)
	defer cancel()
	outcome, err := j.solve(ctx, group, init, saved)
	if outcome != nil {
		m.mu.Lock()
		m.best, m.delivered = outcome.Weights, outcome.Delivered
		m.mu.Unlock()
	}
	return outcome, err
}

// latest returns the model to take over from: the last that a peer was sent, or the best that it led to.
func (m *Member) latest() []float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.worker.Load(); w != nil && m.own.Peer {
		if weights := w.lastModel(); weights != nil {
			return weights
		}
	}
	return m.best
}

// ExpectedEnd implements [comm.Expectant].
func (m *Member) ExpectedEnd() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.worker.Load(); w != nil {
		return codec.AppendExact(nil, w.lastModel())
	}
	if !m.delivered {
		return nil
	}
	return codec.AppendExact(nil, m.best)
}
