package round

import (
	"context"
	"errors"
	"sync"

	"github.com/laconic-ml/laconic/comm"
)

// The codes of the requests that every method may make.
const (
	codeDescribe = iota
	codeLocate
	codeMoments
	codeEvaluate
	codeHessian
	codeMultiply
	codeFlow
	codeCertify
	codeScaled
	codePrecise
	codeSeparation
	codeLoss
	codeInformation
	codeGroups
	codeInfluence

	// FirstCode is where the codes of a method's own requests start. They need differ only from those of the
	// other requests in its [Method].Ops.
	FirstCode = 32

	// withSettings is added to the code of a request that starts with new settings.
	withSettings = 128
)

// Each vector of a message has a stream, which remembers what it last delivered.
const (
	streamModel = iota
	streamDual
	// StreamUp and StreamDown are for a method's own compressed vectors.
	StreamUp
	StreamDown
	firstSettingsStream
	firstSliceStream = 8
)

// Op is one kind of request, with its reply. Both are structs: pack.go says what they may hold.
type Op[Request, Reply any] struct {
	code           uint8
	name           string
	request, reply func() *layout
	serve          func(ctx context.Context, w *Worker, request *Request, reply *Reply) error
}

// Handler is a worker's end of an [Op].
type Handler interface {
	// Code is the number by which messages know the request, and Name says in a few words what it asks for.
	Code() uint8
	Name() string
	answer(ctx context.Context, w *Worker, m comm.Message) (comm.Message, error)
}

// NewOp returns the request that workers answer by calling serve. The request has the shape that its tags
// state, but its values may be anything. Its slices are valid during the call, and must not be changed.
func NewOp[Request, Reply any](code uint8, name string, serve func(context.Context, *Worker, *Request, *Reply) error) *Op[Request, Reply] {
	request := sync.OnceValue(func() *layout { return layoutOf[Request](false, firstSliceStream) })
	reply := sync.OnceValue(func() *layout { return layoutOf[Reply](true, firstSliceStream) })
	return &Op[Request, Reply]{code, name, request, reply, serve}
}

// Code implements [Handler].
func (op *Op[Request, Reply]) Code() uint8 { return op.code }

// Name implements [Handler].
func (op *Op[Request, Reply]) Name() string { return op.name }

// Ask sends the request to all workers, and returns the sum of their replies. The reply's slices are valid
// until the next round, and must not be changed. Ask returns a [Stop] if the run has reached a limit.
func (op *Op[Request, Reply]) Ask(r *Run, request Request) (reply Reply, err error) {
	d := dimensions{r.spec.Features + 1, r.spec.Width()}
	m := comm.Message{Op: op.code}
	if r.unsent && op.code != codeDescribe {
		m.Op += withSettings
		settingsLayout.pack(&m, r.settings.message(), d)
	}
	op.request().pack(&m, &request, d)
	sum, err := r.exchange(m)
	if err != nil {
		return reply, err
	}
	if op.reply().unpackAll(sum, &reply, d) != nil {
		return reply, errors.New("the workers' reply is malformed")
	}
	if sum.Void {
		voidable, ok := any(&reply).(Voidable)
		if !ok {
			return reply, errOverflow
		}
		voidable.SetVoid()
	}
	return reply, nil
}

// Voidable is a reply that can tell of an overflow. After [Worker.Void] under masks, the root has only zeros, on
// which it calls SetVoid. A reply of any other type then gives an error.
type Voidable interface{ SetVoid() }

var errOverflow = errors.New("a worker's sums have overflowed: rescale the largest columns")

// Void says that the reply in hand has zeros in place of sums that overflowed. Masks then hide the whole total,
// which would be that of the other workers alone.
func (w *Worker) Void() { w.void = true }

// About is embedded in a request that carries a model. The worker finds it in [Worker.Model].
type About struct {
	Model comm.Vector `wire:"model"`
}

func (a *About) about() *About { return a }

type aboutModel interface{ about() *About }

// Precision says how a model travels.
type Precision bool

// A model goes through the run's codec, or exactly whatever that is.
const (
	Coded   Precision = false
	Exactly Precision = true
)

// AskAbout is Ask for a request that embeds [About]. It overwrites the model w with what the workers
// received.
func (op *Op[Request, Reply]) AskAbout(r *Run, w []float64, precision Precision, request Request) (Reply, error) {
	model := r.outgoingModel(w, precision)
	any(&request).(aboutModel).about().Model = model
	reply, err := op.Ask(r, request)
	if err == nil {
		r.delivered(w, model)
	}
	return reply, err
}

func (op *Op[Request, Reply]) answer(ctx context.Context, w *Worker, m comm.Message) (comm.Message, error) {
	request, reply, d := new(Request), new(Reply), w.dimensions()
	if err := op.request().unpackAll(m, request, d); err != nil {
		return comm.Message{}, err
	}
	if carrier, ok := any(request).(aboutModel); ok {
		w.receive(carrier.about().Model)
	}
	w.onceSent, w.void = nil, false
	if err := op.serve(ctx, w, request, reply); err != nil {
		return comm.Message{}, err
	}
	out := comm.Message{Op: op.code, Void: w.void}
	op.reply().packVectors(&out, reply, d)
	finish := w.onceSent
	if finish == nil {
		op.reply().packNumbers(&out, reply)
		return out, nil
	}
	out.Sent = func(sent *comm.Message) {
		finish()
		op.reply().packNumbers(sent, reply)
	}
	return out, nil
}

// OnceSent has f called when the vectors of the reply in hand have been overwritten with what the root will
// really apply for this worker. It may still set the reply's numbers.
func (w *Worker) OnceSent(f func()) { w.onceSent = f }

// Decode returns the request in a message of this op and its reply, for those who watch a group's traffic.
// It reports false for a message of another op.
func (op *Op[Request, Reply]) Decode(spec *Spec, m, sum comm.Message) (request Request, reply Reply, ok bool) {
	d := dimensions{spec.Features + 1, spec.Width()}
	if m.Op%withSettings != op.code || (m.Op >= withSettings && settingsLayout.unpack(&m, new(settingsMessage), d) != nil) {
		return request, reply, false
	}
	ok = op.request().unpackAll(m, &request, d) == nil && op.reply().unpackAll(sum, &reply, d) == nil
	return request, reply, ok
}
