package round

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/comm"
)

// Requests and replies are structs, and this file alone turns them into a [comm.Message] and back. Their
// fields may be float64, int, bool, []float64, []int, [comm.Vector], or structs of those. A field's "wire"
// tag lists options:
//
//	sum       in a reply, the root receives the sum over the workers; for a bool, whether any set it
//	max       in a reply, the root receives the largest
//	model     a vector with a value for each feature and score, of which a worker has its own features'
//	features  the same, with one value for each feature
//	optional  a slice that may be nil
//	scalars   a short slice that travels among the scalars; a struct has at most one for sums, and one for maxima
//
// Every field of a reply says sum or max, and a struct's tag holds for all its fields. Slices travel exactly,
// and a comm.Vector as its stream says. Zeros cost next to nothing.

// ErrMalformed reports a request or a reply of the wrong shape.
var ErrMalformed = errors.New("a message between the root and a worker is malformed")

type extent int

const (
	anyExtent extent = iota
	perFeature
	perWeight
)

// field is one field of a message's struct.
type field struct {
	index    []int
	extent   extent
	optional bool
	stream   uint8 // of a slice
}

// numbers lists the fields that travel as scalars, or as maxima.
type numbers struct {
	fixed []field
	rest  *field
}

// layout is where each field of a struct goes in a message.
type layout struct {
	scalars, maxima numbers
	vectors         []field
}

// dimensions are those of the vectors at one end: a worker's cover only its own features.
type dimensions struct{ features, width int }

var vectorType = reflect.TypeFor[comm.Vector]()

// layoutOf works out the layout of a struct, whose slices take the streams from firstStream on. It panics
// if the struct breaks the rules above.
func layoutOf[T any](reply bool, firstStream uint8) *layout {
	l := new(layout)
	l.add(reflect.TypeFor[T](), nil, nil, reply)
	for k := range l.vectors {
		l.vectors[k].stream = firstStream + uint8(k)
	}
	return l
}

func (l *layout) add(t reflect.Type, index []int, inherited []string, reply bool) {
	for member := range t.Fields() {
		options := slices.Concat(inherited, strings.Split(member.Tag.Get("wire"), ","))
		has := func(option string) bool { return slices.Contains(options, option) }
		f := field{index: slices.Concat(index, member.Index), optional: has("optional")}
		if member.Type.Kind() == reflect.Struct && member.Type != vectorType {
			l.add(member.Type, f.index, options, reply)
			continue
		}
		if has("model") {
			f.extent = perWeight
		} else if has("features") {
			f.extent = perFeature
		}
		list := &l.scalars
		if has("max") {
			list = &l.maxima
		}
		isVector := member.Type == vectorType || (member.Type.Kind() == reflect.Slice && !has("scalars"))
		switch {
		case reply != (has("sum") || has("max")), isVector && has("max"), has("scalars") && list.rest != nil:
			panic(fmt.Sprintf("the field %s of %s has a wrong wire tag", member.Name, t))
		case isVector:
			l.vectors = append(l.vectors, f)
		case has("scalars"):
			list.rest = &f
		default:
			list.fixed = append(list.fixed, f)
		}
	}
}

func (e extent) perFeature(d dimensions) int { return [...]int{perFeature: 1, perWeight: d.width}[e] }

// pack appends the fields of the struct at v to m.
func (l *layout) pack(m *comm.Message, v any, d dimensions) {
	l.packNumbers(m, v)
	l.packVectors(m, v, d)
}

func (l *layout) packNumbers(m *comm.Message, v any) {
	m.Scalars, m.Maxima = l.scalars.pack(m.Scalars, reflect.ValueOf(v).Elem()), l.maxima.pack(m.Maxima, reflect.ValueOf(v).Elem())
}

func (n *numbers) pack(to []float64, v reflect.Value) []float64 {
	for _, f := range n.fixed {
		switch x := v.FieldByIndex(f.index); {
		case x.CanFloat():
			to = append(to, x.Float())
		case x.CanInt():
			to = append(to, float64(x.Int()))
		case x.Bool():
			to = append(to, 1)
		default:
			to = append(to, 0)
		}
	}
	if n.rest != nil {
		to = append(to, v.FieldByIndex(n.rest.index).Interface().([]float64)...)
	}
	return to
}

func (l *layout) packVectors(m *comm.Message, v any, d dimensions) {
	for _, f := range l.vectors {
		vector := comm.Vector{Stream: comm.Stream{ID: f.stream}}
		switch x := reflect.ValueOf(v).Elem().FieldByIndex(f.index).Addr().Interface().(type) {
		case *comm.Vector:
			vector = *x
		case *[]float64:
			vector.Values = *x
		case *[]int:
			vector.Values = convert[float64](*x)
		}
		if vector.Values != nil || !f.optional {
			vector.Stream.PerFeature = f.extent.perFeature(d)
			m.Vectors = append(m.Vectors, vector)
		}
	}
}

// unpack fills the struct at v from the front of m, and leaves the rest there. The struct's slices are the
// message's own.
func (l *layout) unpack(m *comm.Message, v any, d dimensions) error {
	value := reflect.ValueOf(v).Elem()
	if !l.scalars.unpack(&m.Scalars, value) || !l.maxima.unpack(&m.Maxima, value) {
		return ErrMalformed
	}
	for _, f := range l.vectors {
		x := value.FieldByIndex(f.index)
		if len(m.Vectors) == 0 || (x.Type() != vectorType && m.Vectors[0].Stream.ID != f.stream) {
			if f.optional {
				continue
			}
			return ErrMalformed
		}
		vector := m.Vectors[0]
		if f.extent != anyExtent && len(vector.Values) != d.features*f.extent.perFeature(d) {
			return ErrMalformed
		}
		m.Vectors = m.Vectors[1:]
		switch x := x.Addr().Interface().(type) {
		case *comm.Vector:
			*x = vector
		case *[]float64:
			*x = vector.Values
		case *[]int:
			if slices.ContainsFunc(vector.Values, isNoCount) {
				return ErrMalformed
			}
			*x = convert[int](vector.Values)
		}
	}
	return nil
}

// unpackAll is unpack for a struct that must take up all of m.
func (l *layout) unpackAll(m comm.Message, v any, d dimensions) error {
	if err := l.unpack(&m, v, d); err != nil || len(m.Scalars)+len(m.Maxima)+len(m.Vectors) > 0 {
		return ErrMalformed
	}
	return nil
}

func (n *numbers) unpack(from *[]float64, v reflect.Value) bool {
	if len(*from) < len(n.fixed) {
		return false
	}
	for k, f := range n.fixed {
		switch x, number := v.FieldByIndex(f.index), (*from)[k]; {
		case x.CanFloat():
			x.SetFloat(number)
		case isNoCount(number):
			return false
		case x.CanInt():
			x.SetInt(int64(number))
		default:
			x.SetBool(number > 0)
		}
	}
	*from = (*from)[len(n.fixed):]
	if n.rest != nil {
		v.FieldByIndex(n.rest.index).Set(reflect.ValueOf(*from))
		*from = nil
	}
	return true
}

// isNoCount reports whether x is anything but a whole number from 0 that float64 holds exactly.
func isNoCount(x float64) bool { return !(x >= 0 && x < 1<<53 && x == math.Trunc(x)) }

func convert[To, From uint8 | int | float64](from []From) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for k, x := range from {
		to[k] = To(x)
	}
	return to
}
