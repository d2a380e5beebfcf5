package job

import (
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// A member checks a job from another process with checkSpec.
func TestDescriptionInAJobKeepsItsLimits(t *testing.T) {
	const valid = "state x\nx' = x - step * grad(x)\n"
	for _, c := range []struct{ name, description, want string }{
		{"mine", valid, ""},
		{"mine", valid + "#" + strings.Repeat("x", 64<<10), "too large"},
		{"mine", "state x\nx' = x * x", "must be linear"},
		{"push-diging", valid, "name of its own"},
		{"two\nlines", valid, "name of its own"},
		{"../../examples/shifted.method", "", "unknown --method"},
	} {
		err := checkSpec(&round.Spec{Problem: problem.Problem{Loss: "logistic", L2: 1}, Method: c.name, Description: c.description})
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q: got %v, want %q", c.name, err, c.want)
		}
	}
}
