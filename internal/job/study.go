package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/internal/envelope"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/study"
	"github.com/laconic-ml/laconic/objective"
)

// This file leads a job among members that keep the rules of package study. Their offers settle only a draft
// of the schema, so the result carries the final one.

// StudyOptions are a member's settings for a job among sites or real peers.
type StudyOptions struct {
	// Plan, Tune and FoldsBySite are the leader's. Tune, if set, chooses the penalty by cross-validation.
	Plan        study.Plan
	Tune        *Search
	FoldsBySite bool

	// Ledger names the file in which a site records the rows of each job. Without one, it cannot tell that two
	// jobs differ by only a few.
	Ledger string
	// Withheld lists the columns that the site has kept from the job, and Limited says that there may be others.
	Withheld []string
	Limited  bool
	// Asked, if set, is told in a few words what each reply holds.
	Asked func(string)
}

// StudyReport is what a job among sites finds besides its model.
type StudyReport struct {
	study.Report
	Tuning *StudyTuning `json:"tuning,omitempty"`
}

// StudyTuning is a search over so many folds. Only the leader has its Details and Weights.
type StudyTuning struct {
	Penalty, Metric, Rule string
	Path                  []PathPoint
	Best                  int
	Folds                 study.Folds
	Weights               []WeightPath `json:"-"`
	Details               []PathDetail `json:"-"`
}

// siteOffer is the offer of a member that keeps the rules.
type siteOffer struct {
	*study.Offer
	// Tag changes if the rows do, and tells nothing else. The engine compares it after a restart.
	Tag uint64 `json:"tag"`
}

// Such offers are merged by listing them, each after this byte, which starts no other offer.
const listedOffer = 0

func isListed(offers []byte) bool { return len(offers) > 0 && offers[0] == listedOffer }

func (o siteOffer) encode() ([]byte, error) {
	packed, err := envelope.Pack(o, nil)
	return cursor.AppendField([]byte{listedOffer}, packed), err
}

// decodeListed returns the offers, and the sum of their tags.
func decodeListed(b []byte) (offers []*study.Offer, tags uint64, err error) {
	for c := (cursor.Cursor{Rest: b}); len(c.Rest) > 0; {
		var o siteOffer
		c.Below(listedOffer + 1)
		if _, ok := envelope.Unpack(c.Field(), &o); !ok || c.Err != nil || o.Offer == nil || o.Least < 1 {
			return nil, 0, errAgreement
		}
		if err := o.Schema.Validate(); err != nil {
			return nil, 0, err
		}
		offers, tags = append(offers, o.Offer), tags+o.Tag
	}
	return offers, tags, nil
}

func mergeListed(a, b []byte) ([]byte, error) {
	if !isListed(b) || (a != nil && !isListed(a)) {
		return nil, errors.New("only some members have a threshold of rows: give all of them MinRows, or none")
	}
	_, _, err := decodeListed(b)
	return append(a[:len(a):len(a)], b...), err
}

// decideStudy makes the draft of a job.
func (m *Member) decideStudy(merged []byte, size int) ([]byte, error) {
	offers, tags, err := decodeListed(merged)
	if err != nil || len(offers) != size {
		return nil, cmp.Or(err, errAgreement)
	}
	draft, schema, err := study.NewDraft(offers, m.own.Study.Plan, m.settings.notice)
	if err != nil {
		return nil, err
	}
	if m.settings.Spec.Family().Classifier && len(schema.Classes) < 2 && draft.Findings == nil {
		return nil, fmt.Errorf("the sites name fewer than two classes, each only one that it holds in %d rows or more: "+
			"a classifier needs two and, if the label is a quantity, give --loss squared", draft.Least)
	}
	j, err := newJob(m.leading(), schema, size, m.began())
	if err != nil {
		return nil, errors.Join(draft.Disagreement(), err)
	}
	return terms{Schema: j.schema, Rows: tags, Spec: j.spec, Draft: draft}.encode()
}

// leading returns the settings that state the job, which in a search have a stand-in for the penalty.
func (m *Member) leading() *Settings {
	if tune := m.own.Study.Tune; tune != nil {
		return tune.standIn(*m.settings)
	}
	return m.settings
}

// measuredSize is the most weights of a model that is measured unasked. It is sent to the sites once more for that.
const measuredSize = 1000

func (m *Member) leadStudy(ctx context.Context, t terms, group comm.Group) ([]byte, error) {
	m.mu.Lock()
	leader := study.NewLeader(group, t.Draft, t.Schema, m.masked)
	m.mu.Unlock()
	schema, err := leader.Settle(ctx, func(schema data.Schema) (data.Schema, error) {
		j, err := newJob(m.leading(), schema, t.Spec.Workers, m.began())
		if err != nil {
			return schema, err
		}
		return j.schema, nil
	})
	if err != nil {
		return nil, err
	}
	j, err := newJob(m.leading(), schema, t.Spec.Workers, m.began())
	if err != nil {
		return nil, err
	}
	report := new(StudyReport)
	var outcome *round.Outcome
	switch {
	case t.Draft.Describe:
		err = leader.Describe(ctx)
		if err == nil {
			outcome = &round.Outcome{Status: objective.Converged, Weights: make([]float64, modelSize(j.spec))}
		}
	case m.own.Study.Tune != nil:
		j, outcome, err = m.tuneStudy(ctx, j, leader, report)
	default:
		outcome, err = m.fitStudy(ctx, j, leader, t)
	}
	if outcome == nil {
		return nil, err
	}
	report.Report, m.tuning = leader.Report, report.Tuning
	result, failure := encodeStudyResult(j, report, outcome)
	return result, errors.Join(err, failure)
}

func (m *Member) fitStudy(ctx context.Context, j *job, leader *study.Leader, t terms) (*round.Outcome, error) {
	group, err := leader.Train(j.spec)
	if err != nil {
		return nil, err
	}
	saved := m.settings.checkpoints().forRun(j.spec, t.Rows)
	if saved != nil {
		saved.anyRows = true
	}
	outcome, err := m.solve(ctx, j, group, saved)
	if err == nil && outcome.Status == objective.Converged && (t.Draft.Measure || modelSize(j.spec) <= measuredSize) {
		leader.Report.Metrics, err = leader.Measure(ctx, &j.spec.Problem, nil, outcome.Weights)
		if ctx.Err() != nil {
			err = nil // The model is done, and only its metrics were cut short.
		}
	}
	return outcome, err
}

func encodeStudyResult(j *job, report *StudyReport, outcome *round.Outcome) ([]byte, error) {
	final, err := terms{Schema: j.schema, Spec: j.spec}.encode()
	if err != nil {
		return nil, err
	}
	rest, err := encodeOutcome(outcome)
	if err != nil {
		return nil, err
	}
	return envelope.Pack(report, append(cursor.AppendField(nil, final), rest...))
}

// decodeStudyResult returns the report, the final job, and the encoded outcome.
func decodeStudyResult(b []byte) (report *StudyReport, final terms, outcome []byte, err error) {
	rest, ok := envelope.Unpack(b, &report)
	if !ok || report == nil || !report.Valid() || (report.Tuning != nil && (report.Tuning.Best < 0 || report.Tuning.Best >= len(report.Tuning.Path))) {
		return nil, final, nil, errAgreement
	}
	c := cursor.Cursor{Rest: rest}
	final, err = decodeJob(c.Field())
	return report, final, c.Rest, err
}
