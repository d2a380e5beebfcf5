package study

import (
	"context"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
)

// Leader asks the sites of one job about their rows. It is also the [comm.Group] that a method trains on.
type Leader struct {
	comm.Group
	// Report collects what is found.
	Report Report

	draft *Draft
	rules rules
	// width is the draft's number of features, and schema the layout that the sites have or are about to get.
	width  int
	schema data.Schema
	// units counts the rows, or the groups, of all sites.
	units float64
	// standing holds what the sites must know to answer, by stream. Unsent lists those that they lack.
	standing map[uint8]comm.Vector
	unsent   []uint8
	// before counts the rounds before the fit in hand.
	before    int
	asDrafted bool
}

// Report is what a job finds besides its model. Every site gets it.
type Report struct {
	// Least is the threshold, and Sites the number of sites.
	Least int `json:"min_level_rows"`
	Sites int `json:"sites"`
	// LeftOut counts the levels, words and indices that have no feature, once for each site that holds them.
	LeftOut int `json:"left_out_features"`
	// Notes lists the columns that were left out, and why.
	Notes       []string     `json:"left_out_columns,omitempty"`
	Description *Description `json:"description,omitempty"`
	Metrics     *Metrics     `json:"metrics,omitempty"`
}

// NewLeader returns the leader of a job with this draft and schema.
func NewLeader(group comm.Group, draft *Draft, schema data.Schema, masked bool) *Leader {
	return &Leader{
		Group: group, Report: Report{Least: draft.Least, Sites: len(draft.Sites)}, draft: draft, rules: newRules(draft, draft.Least, masked),
		width: schema.Features(), schema: schema, standing: map[uint8]comm.Vector{},
	}
}

// stand has a vector ride on the next request, and on the first one after each restart.
func (l *Leader) stand(v comm.Vector) {
	l.standing[v.Stream.ID] = v
	if !slices.Contains(l.unsent, v.Stream.ID) {
		l.unsent = append(l.unsent, v.Stream.ID)
	}
}

// setLayout has the sites lay their rows out in a schema.
func (l *Leader) setLayout(schema data.Schema) error {
	v, err := encode(streamLayout, schema)
	l.schema = schema
	l.stand(v)
	return err
}

// A Fit is one problem for the sites' workers.
type Fit struct {
	Spec *round.Spec
	// Hessians says that all sites together have enough rows for them.
	Hessians bool
	// Folds is the zero value if all rows are used. Otherwise those of the fold Held have no weight, and the
	// features in Muted, which the other rows hold too seldom, count as 0.
	Folds Folds
	Held  int
	Muted []int
}

// asDrafted reports whether the fit's vectors have the features that the engine knows of.
func (f *Fit) asDrafted(width int) bool { return f.Spec.Features == width && f.Folds == Folds{} }

// Train readies the sites for a problem on all rows, and returns the group to solve it on.
func (l *Leader) Train(spec *round.Spec) (comm.Group, error) {
	return l.begin(Fit{Spec: spec, Hessians: l.units >= float64(rowsPerWeight*spec.Size())})
}

func (l *Leader) begin(fit Fit) (comm.Group, error) {
	v, err := encode(streamFit, fit)
	l.before, l.asDrafted = l.Group.Traffic().Rounds, fit.asDrafted(l.width)
	l.stand(v)
	if gossip, ok := l.Group.(comm.GossipGroup); ok {
		return gossipLeader{l, gossip}, err
	}
	return l, err
}

// Traffic implements [comm.Group]. It counts the rounds of the fit in hand, so that a limit on them is its own.
func (l *Leader) Traffic() comm.Traffic {
	traffic := l.Group.Traffic()
	traffic.Rounds -= l.before
	return traffic
}

// Units returns the number of rows, or of groups, at all sites.
func (l *Leader) Units() int { return int(l.units) }

// Round implements [comm.Group].
func (l *Leader) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	request.Vectors = slices.Clone(request.Vectors)
	if !l.asDrafted {
		anyWidth(request.Vectors)
	}
	slices.Sort(l.unsent)
	for _, stream := range l.unsent {
		request.Vectors = append(request.Vectors, l.standing[stream])
	}
	sum, err := l.Group.Round(ctx, request)
	l.unsent = nil
	return sum, l.watch(err)
}

// watch prepares for a site that has lost its state.
func (l *Leader) watch(err error) error {
	if errors.Is(err, comm.ErrNewEpoch) {
		for _, v := range l.standing {
			l.stand(v)
		}
	}
	return err
}

// gossipLeader is a Leader among peers that can also run a protocol with their neighbours.
type gossipLeader struct {
	*Leader
	peers comm.GossipGroup
}

func (l gossipLeader) Gossip(ctx context.Context, rounds int, fresh bool) error {
	return l.watch(l.peers.Gossip(ctx, rounds, fresh))
}

func (l gossipLeader) Topology() comm.Topology { return l.peers.Topology() }

// Valid reports whether the lists of a report from another process have the lengths that they should.
func (r *Report) Valid() bool {
	d := r.Description
	if d == nil {
		return true
	}
	lists := [][]Figure{d.Rows}
	for _, c := range d.Columns {
		if c.Levels == nil {
			lists = append(lists, c.Mean, c.Deviation, c.Missing)
		}
		for _, level := range c.Levels {
			lists = append(lists, level.Rows)
		}
	}
	return !slices.ContainsFunc(lists, func(list []Figure) bool { return len(list) != len(d.Classes)+1 })
}
