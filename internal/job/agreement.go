package job

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/envelope"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/study"
	"github.com/laconic-ml/laconic/objective"
)

// Members exchange three things outside the rounds: offers, the job and the result. Each is a header of
// deflated JSON and then, in the codec's lossless forms, the part that grows with the model.

var errAgreement = errors.New("malformed message, or one from another release of laconic")

// terms is an offer, or with a spec the job.
type terms struct {
	// Name says whose offer it is.
	Name   string      `json:"name,omitempty"`
	Schema data.Schema `json:"schema"`
	// Rows is the fingerprint of the rows, or 0 if no checkpoint needs it.
	Rows uint64      `json:"rows,omitempty"`
	Spec *round.Spec `json:"spec,omitempty"`
	// Problem is the problem that the member was given, if all must have been given the same.
	Problem problem.Flags `json:"problem,omitempty"`
	// Notices holds what reading the rows has told of them.
	Notices notices `json:"notices,omitzero"`
	// Draft is set in a job among members that keep the rules of package study.
	Draft *study.Draft `json:"draft,omitempty"`
}

func (t terms) encode() ([]byte, error) {
	index := codec.AppendSet(nil, t.Schema.Index)
	t.Schema.Index = nil
	return envelope.Pack(t, index)
}

func decodeOffer(b []byte) (t terms, err error) {
	index, ok := envelope.Unpack(b, &t)
	if !ok {
		return t, errAgreement
	}
	if t.Schema.Index, err = codec.DecodeSet(index, data.MaxIndex+1); err != nil {
		return t, errAgreement
	}
	return t, t.Schema.Validate()
}

// mergeOffers combines the offers of two members, or of two sets of them.
func mergeOffers(first, second terms) (terms, error) {
	const others = " (or another)"
	names := []string{cell.Printable(first.Name), cell.Printable(second.Name)}
	if first.Problem != nil && second.Problem != nil {
		var differences []string
		for _, flag := range first.Problem.Changed(second.Problem) {
			differences = append(differences, fmt.Sprintf("%s is %s against %s", flag, first.Problem[flag], second.Problem[flag]))
		}
		if differences != nil {
			return terms{}, Invalidf("%s and %s were given different problems (%s): give all of them the same options",
				strings.TrimSuffix(names[0], others), strings.TrimSuffix(names[1], others), cell.Printable(strings.Join(differences, ", ")))
		}
	}
	schema, err := data.Merge([]data.Schema{first.Schema, second.Schema}, names)
	name := strings.TrimSuffix(first.Name, others) + others
	return terms{Name: name, Schema: schema, Rows: first.Rows + second.Rows, Problem: first.Problem, Notices: first.Notices.merge(second.Notices)}, err
}

// decodeJob reads the job that a member decided, and refuses one that it could not have decided.
func decodeJob(b []byte) (terms, error) {
	t, err := decodeOffer(b)
	if err != nil {
		return t, err
	}
	return t, t.check()
}

// check refuses a spec that is invalid, or does not fit the schema.
func (t terms) check() error {
	spec := t.Spec
	if spec == nil || spec.Workers < 1 || spec.Features != t.Schema.Features() || spec.Classes != len(t.Schema.Classes) {
		return errAgreement
	}
	err := checkSpec(spec)
	if err == nil {
		err = checkClasses(&spec.Problem, t.Schema.Classes)
	}
	if err != nil {
		return fmt.Errorf("%w (%v)", errAgreement, err) //nolint:errorlint // The fault is not in this process's options.
	}
	return nil
}

// outcomeHeader is an outcome but for its weights. The figures go as their bits, since JSON has no
// infinity.
type outcomeHeader struct {
	Method         string               `json:"method"`
	Status         objective.Status     `json:"status"`
	Rows           int64                `json:"rows"`
	Figures        [4]uint64            `json:"figures"`
	StandardErrors bool                 `json:"standard_errors,omitempty"`
	Statistics     objective.Statistics `json:"statistics,omitzero"`
	Parameters     problem.Parameters   `json:"parameters,omitzero"`
	Separating     []int                `json:"separating,omitempty"`
	Cancelling     []int                `json:"cancelling,omitempty"`
	Alone          bool                 `json:"alone,omitempty"`
}

func figures(o *round.Outcome) [4]*float64 { return [4]*float64{&o.Objective, &o.Gap, &o.N, &o.L2} }

func encodeOutcome(o *round.Outcome) ([]byte, error) {
	header := outcomeHeader{Method: o.Method, Status: o.Status, Rows: o.Rows, StandardErrors: o.StandardErrors != nil}
	header.Separating, header.Alone, header.Cancelling = o.Separating, o.Alone, o.Cancelling
	header.Statistics, header.Parameters = o.Statistics, o.Parameters
	for i, figure := range figures(o) {
		header.Figures[i] = math.Float64bits(*figure)
	}
	return envelope.Pack(header, codec.AppendExact(nil, slices.Concat(o.Weights, o.StandardErrors)))
}

func decodeOutcome(b []byte, spec *round.Spec) (*round.Outcome, error) {
	var header outcomeHeader
	payload, ok := envelope.Unpack(b, &header)
	if !ok {
		return nil, errAgreement
	}
	size := modelSize(spec)
	values := make([]float64, size)
	if header.StandardErrors {
		values = make([]float64, 2*size)
	}
	if codec.DecodeExact(values, payload) != nil {
		return nil, errAgreement
	}
	o := &round.Outcome{Status: header.Status, Rows: header.Rows, Weights: values[:size:size]}
	o.Method, o.Separating, o.Alone, o.Cancelling = header.Method, header.Separating, header.Alone, header.Cancelling
	o.Statistics, o.Parameters = header.Statistics, header.Parameters
	if !o.Suits(spec.Features) || slices.ContainsFunc(slices.Concat(o.Separating, o.Cancelling), func(j int) bool { return j < 0 || j >= spec.Features }) {
		return nil, errAgreement
	}
	if header.StandardErrors {
		o.StandardErrors = values[size:]
	}
	for i, figure := range figures(o) {
		*figure = math.Float64frombits(header.Figures[i])
	}
	return o, nil
}
