// Package objective says how a run stands against its objective: its progress, and why it stopped.
package objective

// Status says why a run stopped.
type Status string

// Only Converged promises that the model meets the tolerance.
const (
	Converged   Status = "converged"
	MaxRounds   Status = "max-rounds"
	MaxTime     Status = "max-time"
	Interrupted Status = "interrupted"
	Stalled     Status = "stalled"
	Diverged    Status = "diverged"
	// NoOptimum means that no penalty was given and the classes are separable.
	NoOptimum Status = "no-optimum"
)

// Progress describes a run after one round.
type Progress struct {
	// Method names the method at work.
	Method string
	// Round and Bytes are running totals.
	Round int
	Bytes int64
	// LinkSeconds is the running time on a simulated link, or 0 without one.
	LinkSeconds float64
	// Objective is P of this round's model, or NaN before any model has been evaluated.
	Objective float64
	// Gap is a proved bound on (P - P*)/P* for that model, or +Inf while there is none.
	Gap float64
	// Estimate is an unproved guess at the same, for display, or +Inf.
	Estimate float64
}
