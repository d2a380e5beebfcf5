package problem

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// labelsOf returns a few labels in a loss's domain.
func labelsOf(f *Family) []float64 {
	if f.Classifier {
		return []float64{-1, 1}
	}
	return slices.DeleteFunc([]float64{-2, 0, 0.5, 1, 3}, func(y float64) bool { return f.CheckLabel != nil && f.CheckLabel(y) != nil })
}

// parametersOf returns a loss's defaults, but for the values that its definition in these tests uses.
func parametersOf(t *testing.T, f *Family) Parameters {
	t.Helper()
	given := map[string]float64{}
	for _, parameter := range f.Parameters {
		if value := *parameter.Field(&testParameters); value != 0 {
			given[parameter.Flag] = value
		}
	}
	p, err := f.Settle(given)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// behaviour is what a loss is seen to do over a wide range of scores.
type behaviour struct {
	Smooth, Quadratic, BoundedSlope, Vanishes bool
	MaxCurvature                              float64
}

func observe(f *Family, loss Loss) behaviour {
	const reach, step = 40, 1.0 / 256
	b := behaviour{Smooth: true, Quadratic: true, BoundedSlope: true}
	for _, y := range labelsOf(f) {
		_, previous, first := evaluate(loss, y, -reach)
		before := first
		for z := -reach + step; z <= reach; z += step {
			_, dual, curvature := evaluate(loss, y, z)
			// The slope of a smooth loss changes no faster than its second derivative says.
			b.Smooth = b.Smooth && math.Abs(dual[0]-previous[0]) <= 1.01*step*max(curvature[0], before[0])+1e-12
			b.Quadratic = b.Quadratic && curvature[0] == first[0] && curvature[0] > 0
			b.BoundedSlope = b.BoundedSlope && math.Abs(dual[0]) < reach/2
			b.MaxCurvature = max(b.MaxCurvature, curvature[0])
			previous, before = dual, curvature
		}
		if z := f.Link(y); !math.IsInf(z, 0) {
			value, _, _ := evaluate(loss, y, z)
			b.Vanishes = b.Vanishes || value < 1e-14
		}
	}
	if !b.Smooth || b.MaxCurvature > 1000 {
		b.MaxCurvature = math.Inf(1)
	}
	return b
}

// The methods and the proof believe what a family says of its loss, so each claim is checked against the loss.
func TestFamiliesTellTheTruth(t *testing.T) {
	for _, f := range families {
		t.Run(f.Name, func(t *testing.T) {
			p := parametersOf(t, f)
			loss := f.New(p)
			claimed := behaviour{f.Smooth, f.Quadratic, f.BoundedSlope, f.Vanishes, f.MaxCurvature}
			if seen := observe(f, loss); seen != claimed {
				t.Errorf("the family claims %+v, and its loss shows %+v", claimed, seen)
			}
			if c := f.Curvature(p, 0.5, 2); !(c > 0 && c <= f.MaxCurvature) {
				t.Errorf("the typical curvature is %v", c)
			}
			if f.SquaredRounding && (!f.Smooth || f.Exponential) {
				t.Error("SquaredRounding is for a smooth loss that is computed from the square of a residual")
			}
			for _, y := range labelsOf(f) {
				checkEscape(t, f, loss, y)
				if f.Deviance != nil {
					value, _, _ := evaluate(loss, y, 0.3)
					near(t, "deviance", f.Deviance(p, y, 0.3), 2*value, 1e-12)
				}
			}
			if negative, _, _ := evaluate(loss, -2, 0); !(negative >= 0) && (f.CheckLabel == nil || f.CheckLabel(-2) == nil) {
				t.Errorf("the loss of a negative label is %v, and CheckLabel does not refuse it", negative)
			}
		})
	}
}

// checkEscape checks that the loss is least at the link of a label. If that is infinite, Escape must say so.
func checkEscape(t *testing.T, f *Family, loss Loss, y float64) {
	t.Helper()
	best, want, got := f.Link(y), 0.0, 0.0
	if math.IsInf(best, 0) {
		best, want = math.Copysign(200, best), math.Copysign(1, best)
	}
	if f.Escape != nil {
		got = f.Escape(y)
	}
	if value, _, _ := evaluate(loss, y, best); got != want || !(value < 1e-9) {
		t.Errorf("for the label %v, Escape is %v, want %v, and the loss at its link is %v, want 0", y, got, want, value)
	}
}

func TestNoOtherFileNamesALoss(t *testing.T) {
	// LIBLINEAR's solvers stand for certain losses, as do the problems of tests and benchmarks. The
	// kernels and the analyser of methods have words of their own, which may be a loss's too.
	exempt := []string{"liblinear", "bench", "reliability", "methodtest", "testdata", "_generate", "certify"}
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch skip := entry != nil && slices.ContainsFunc(exempt, func(start string) bool { return strings.HasPrefix(entry.Name(), start) }); {
		case err != nil:
			return err
		case skip && entry.IsDir():
			return filepath.SkipDir
		case skip || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok {
				name, _ := strconv.Unquote(literal.Value)
				if own := "../../internal/problem/" + strings.ReplaceAll(name, "-", "_") + ".go"; Lookup(name) != nil && filepath.ToSlash(path) != own {
					t.Errorf("%s names the loss %q: ask its Family instead", path, name)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// A field that Equal or Flags missed would let another problem's checkpoint through.
func TestEveryFieldTellsProblemsApart(t *testing.T) {
	base := Problem{Loss: "huber", Classes: 2}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Problem]()) {
		other := base
		switch value := reflect.ValueOf(&other).Elem().FieldByIndex(field.Index).Addr().Interface().(type) {
		case *Parameters, *Relative:
			continue // Its fields come next.
		case *string:
			*value = "other"
		case *float64:
			*value++
		case *int:
			*value++
		case *bool:
			*value = true
		case *[]float64:
			*value = []float64{1, 2}
		}
		if base.Equal(&other) || !other.Equal(new(other)) {
			t.Errorf("Equal misses %s", field.Name)
		}
		// The counts come from the rows, which have a fingerprint of their own.
		if changed := other.Flags().Changed(base.Flags()); len(changed) != 1 && field.Name != "Features" && field.Name != "Classes" {
			t.Errorf("%s changes the flags %v", field.Name, changed)
		}
	}
}

func TestValidateNamesTheFault(t *testing.T) {
	for want, p := range map[string]Problem{
		"unknown --loss":                 {Loss: "log"},
		"--l1 must be finite":            {Loss: "squared", L1: math.NaN()},
		"not both":                       {Loss: "squared", L2: 1, C: 1},
		"--huber-delta must be positive": {Loss: "huber"},
		"--epsilon must be finite":       {Loss: "epsilon-insensitive", Parameters: Parameters{Epsilon: math.Inf(1)}},
		"--epsilon is for":               {Loss: "hinge", Parameters: Parameters{Epsilon: 1}},
		"and 2 classes":                  {Loss: "poisson", Features: 1, Classes: 2},
		"and 0 classes":                  {Loss: "hinge", Features: 1},
		"does not suit":                  {Loss: "hinge", Classes: 3, ClassWeights: []float64{1}},
	} {
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Fenchel's equality ties the value, the conjugate and the prox together.
func TestPenaltyAgreesWithItsConjugate(t *testing.T) {
	for _, p := range []Penalty{{L2: 0.5}, {L1: 0.5}, {L2: 0.1, L1: 1}} {
		for _, x := range []float64{-3, -0.2, 0, 0.7, 4} {
			w := p.Prox(x, 2)
			u := x - 2*w // the penalty's slope at w
			near(t, "Fenchel's equality", p.Value([]float64{w})+p.Conjugate([]float64{u * (1 - 1e-15)}), u*w, 1e-12)
			if p.L2 > 0 {
				near(t, "model", p.Model(u), w, 1e-12)
			}
		}
	}
	if got := (Penalty{L1: 1}).Conjugate([]float64{0, 1.1}); !math.IsInf(got, 1) {
		t.Errorf("outside the box, the conjugate of L1 is %v", got)
	}
}
