package study

import (
	"context"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
)

// A Trainer answers a method's requests.
type Trainer interface {
	Serve(ctx context.Context, request comm.Message) (comm.Message, error)
	// LastReply says in a few words what that held.
	LastReply() string
	Peer() comm.Peer
}

// Host is what a site needs of its process.
type Host struct {
	// NewTrainer checks a problem, and returns the worker for it. Whole says that no rows are held out.
	NewTrainer func(rows *data.Dataset, spec *round.Spec, options round.WorkerOptions, whole bool) (Trainer, error)
	// OwnFeatures lets the site take part only for the indices that it has, which tells the leader of them.
	OwnFeatures bool
	// Sparse is [Offer.Sparse], which saves a pass over the rows while the other sites wait.
	Sparse bool
	// Seed deals the rows to folds. It is a secret, and the same after a restart.
	Seed uint64
	// Commit is called before the first answer that is more than counts.
	Commit func() error
	// Asked is told what each answer holds, and Notice what only this site's operator may know.
	Asked, Notice func(string)
}

// Site answers the leader about one site's rows. It is not for concurrent use.
type Site struct {
	host    Host
	policy  Policy
	rules   rules
	draft   *Draft
	drafted data.Schema
	rank    int
	// own holds the rows as they were read.
	own   *data.Dataset
	cells map[string]*data.Cells
	// width is the draft's number of features, of which the site takes part for these.
	width    int
	features []uint32

	// These follow from the standing vectors, whose last values are in heard. The rows in the layout are made
	// when they are first needed.
	heard   map[uint8][]float64
	schema  data.Schema
	rows    *data.Dataset
	trainer Trainer
	// trained holds the layout and the fit that the trainer is for.
	trained   [2][]float64
	asDrafted bool
	scores    []float64
	folds     []int32
	dealt     Folds
	committed bool
}

// NewSite returns the site of this rank, in a job with this draft and schema.
func NewSite(rows *data.Dataset, policy Policy, draft *Draft, schema data.Schema, rank int, masked bool, host Host) (*Site, error) {
	if rank >= len(draft.Sites) {
		return nil, errMalformed
	}
	s := &Site{
		host: host, policy: policy, rules: newRules(draft, policy.Least, masked), draft: draft, drafted: schema, rank: rank,
		own: rows, cells: map[string]*data.Cells{}, width: schema.Features(), heard: map[uint8][]float64{}, schema: schema,
	}
	s.host.OwnFeatures = host.OwnFeatures && schema.Table == nil
	if s.host.OwnFeatures {
		// The classes have yet to be checked, so only the features are laid out.
		bare := data.Dataset{X: rows.X, Schema: data.Schema{Index: rows.Schema.Index}}
		projected, err := bare.Project(schema, nil)
		if err != nil {
			return nil, err
		}
		_, s.features = projected.X.Compact()
	}
	for j := 0; !s.host.OwnFeatures && j < s.width; j++ {
		s.features = append(s.features, uint32(j))
	}
	s.features = append(s.features, uint32(s.width))
	return s, nil
}

// Features implements [comm.Worker]. They are those of the draft.
func (s *Site) Features() (total int, own []uint32) { return s.width + 1, s.features }

// Peer implements [comm.Gossiper].
func (s *Site) Peer() comm.Peer {
	if s.trainer == nil {
		return nil
	}
	return s.trainer.Peer()
}

// Serve implements [comm.Worker].
func (s *Site) Serve(ctx context.Context, request comm.Message) (comm.Message, error) {
	var asked []float64
	vectors := request.Vectors
	request.Vectors = nil
	for _, v := range vectors {
		switch v.Stream.ID {
		case streamQuestion:
			asked = v.Values
		case streamLayout, streamFit, streamModels:
			if err := s.hear(v); err != nil {
				return comm.Message{}, err
			}
		default:
			request.Vectors = append(request.Vectors, v)
		}
	}
	h, isQuestion := handlers[request.Op]
	if !s.committed && !h.counts {
		if err := s.host.Commit(); err != nil {
			s.host.Notice(err.Error())
			return comm.Message{}, errors.New("it cannot keep its record of the study, and its own output says why")
		}
		s.committed = true
	}
	if !isQuestion {
		return s.train(ctx, request)
	}
	s.host.Asked(h.name)
	values, err := h.answer(s, asked)
	return comm.Message{Op: request.Op, Vectors: []comm.Vector{{Stream: comm.Stream{ID: streamAnswer}, Values: values}}}, err
}

// hear takes a standing vector, and drops what followed from the last one.
func (s *Site) hear(v comm.Vector) error {
	if slices.Equal(v.Values, s.heard[v.Stream.ID]) {
		return nil
	}
	s.heard[v.Stream.ID], s.scores = slices.Clone(v.Values), nil
	if v.Stream.ID != streamLayout {
		return nil
	}
	var schema data.Schema
	if decode(v.Values, &schema) != nil || schema.Validate() != nil || (schema.Table == nil) != (s.schema.Table == nil) {
		return errMalformed
	}
	s.schema, s.rows = schema, nil
	return nil
}

func (s *Site) train(ctx context.Context, request comm.Message) (reply comm.Message, err error) {
	// A leader that has restarted comes to the same fit again, and the trainer's dual variables then save rounds.
	if s.trainer == nil || !slices.Equal(s.heard[streamLayout], s.trained[0]) || !slices.Equal(s.heard[streamFit], s.trained[1]) {
		if s.trainer, err = s.newTrainer(); err != nil {
			return reply, err
		}
		s.trained = [2][]float64{s.heard[streamLayout], s.heard[streamFit]}
	}
	reply, err = s.trainer.Serve(ctx, request)
	if !s.asDrafted {
		anyWidth(reply.Vectors)
	}
	s.host.Asked(s.trainer.LastReply())
	return reply, err
}

func (s *Site) newTrainer() (Trainer, error) {
	var fit Fit
	if err := decode(s.heard[streamFit], &fit); err != nil || fit.Spec == nil {
		return nil, errMalformed
	}
	rows, err := s.laidOut()
	if err != nil {
		return nil, err
	}
	s.asDrafted = fit.asDrafted(s.width)
	options := round.WorkerOptions{MinRows: s.policy.Least, AllFeatures: !s.asDrafted || !s.host.OwnFeatures}
	if fit.Folds != (Folds{}) {
		if rows, err = s.without(rows, &fit); err != nil {
			return nil, err
		}
	}
	options.NoHessians = !s.allowsHessians(rows, &fit)
	return s.host.NewTrainer(rows, fit.Spec, options, fit.Folds == Folds{})
}

func (s *Site) allowsHessians(rows *data.Dataset, fit *Fit) bool {
	switch {
	case s.rules.least == 1:
		return true
	case fit.Folds != (Folds{}):
		return false
	case !s.rules.local:
		return fit.Hessians
	case fit.Spec.Family() == nil || countUnits(rows) < rowsPerWeight*fit.Spec.Size():
		return false
	}
	counts, _ := featureVariation(rows, s.rules.least)
	for own := range slices.Chunk(counts, variationSize) {
		if s.rules.few(s.rules.tell(own[differing])) {
			return false
		}
	}
	return true
}

// limit is the count beyond which no rule needs to know.
func (s *Site) limit() int { return max(s.rules.least, s.rules.names.least) }

// column returns the cells of one of the job's columns.
func (s *Site) column(name string) *data.Cells {
	if s.cells[name] == nil {
		s.cells[name] = s.own.Cells(name)
	}
	return s.cells[name]
}

// columns returns those of the layout.
func (s *Site) columns() []data.Column { return columnsOf(&s.schema) }

func columnsOf(schema *data.Schema) []data.Column {
	if schema.Table == nil {
		return nil
	}
	return schema.Table.Columns
}

// classes returns each row's class in the layout, or the number of classes if the layout lacks it. Without
// classes, every row has 0.
func (s *Site) classes() []int {
	positions, classes := make([]int, len(s.own.Schema.Classes)), make([]int, len(s.own.Y))
	for i, name := range s.own.Schema.Classes {
		var ok bool
		positions[i], ok = s.schema.Class(name)
		if !ok {
			positions[i] = len(s.schema.Classes)
		}
	}
	for row := 0; len(positions) > 0 && row < len(classes); row++ {
		classes[row] = positions[int(s.own.Y[row])]
	}
	return classes
}

// levels returns the position in a column's levels of each of the site's own, or the number of levels for one
// that the column lacks.
func (s *Site) levels(c *data.Column) []int {
	names := s.column(c.Name).Names
	positions := make([]int, len(names))
	for i, name := range names {
		var ok bool
		positions[i], ok = c.Level(name)
		if !ok {
			positions[i] = len(c.Levels)
		}
	}
	return positions
}

// standIn returns the level that a category's unnamed rows count as. That is (rare) if there are enough of
// them. Otherwise they hide among the rows of another level: with no level at all, they would be all that the
// intercept has and the levels lack, and the sum of the levels' weights would tell their outcome.
func (s *Site) standIn(c *data.Column) int {
	if at, ok := c.Level(data.RareLevel); ok {
		return at
	}
	if at, ok := c.Level(c.Reference); ok && c.Reference != "" && !s.rules.local {
		return at
	}
	cells, positions, rows := s.column(c.Name), s.levels(c), make([]float64, len(c.Levels)+1)
	for row := range s.own.Y {
		for _, code := range cells.Codes(row) {
			rows[positions[code]] += min(weightOf(s.own, row), 1)
		}
	}
	return slices.Index(rows, slices.Max(rows[:len(c.Levels)]))
}

// laidOut returns the rows in the layout.
func (s *Site) laidOut() (*data.Dataset, error) {
	if s.rows != nil {
		return s.rows, nil
	}
	standIns := map[string]string{}
	for _, c := range s.columns() {
		if c.Kind == data.Categorical && len(c.Levels) > 0 {
			standIns[c.Name] = c.Levels[s.standIn(&c)]
		}
	}
	rows, err := s.own.Project(s.schema, standIns)
	if err != nil {
		s.host.Notice(err.Error()) // It may quote a row.
		return nil, errors.New("its rows do not fit the job, and its own output says why")
	}
	s.rows = rows
	return rows, nil
}
