package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupModels, 30, newInspectCommand) }

// inspection holds the flags of inspect.
type inspection struct {
	top   int
	level float64
}

func newInspectCommand() *cobra.Command {
	var in inspection
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show what a model was trained for, its certificate and its largest weights",
		Long: `Show what a model was trained for, its certificate and its largest weights.

A narrow logistic, Poisson or least-squares model that was trained with --l2 0 also has standard
errors, confidence intervals and p-values.`,
		Example: `  laconic inspect churn.model
  laconic inspect churn.model --top 0 --json`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return in.run(cmd, args[0]) },
	}
	cmd.Flags().IntVar(&in.top, "top", 20, "show the `N` features with the largest weights, or all with 0 (the default with standard errors)")
	cmd.Flags().Float64Var(&in.level, "level", 0.95, "the confidence `LEVEL` of the intervals")
	return cmd
}

func (in inspection) run(cmd *cobra.Command, path string) error {
	if in.top < 0 {
		return usagef("--top must not be negative")
	}
	if !(in.level > 0 && in.level < 1) {
		return usagef("--level must lie between 0 and 1, such as 0.95")
	}
	m, err := model.Load(path)
	if err != nil {
		return err
	}
	var features []int
	if m.StandardErrors != nil && (!cmd.Flags().Changed("top") || in.top == 0) {
		for j := range m.Features() {
			features = append(features, j)
		}
	} else {
		features = largestFeatures(m, in.top)
	}
	if m.Intercept {
		features = append(features, m.Features())
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, in.object(m, features))
	}
	if m.Packed != nil {
		printf(cmd, "Compressed to %g bits a weight, so it has no certificate.\n", m.Packed.Bits)
	}
	if m.Training.Status != "" {
		printf(cmd, "%s\n", verdict(m.Training))
	}
	rows := describeModel(m)
	rows.addf("method", "%s", m.Training.Method)
	rows.addf("weights", "%s", count(nonzeroWeights(m), "non-zero weight"))
	rows.write(cmd.OutOrStdout())
	printf(cmd, "\n")
	in.table(m, features).write(cmd.OutOrStdout())
	return nil
}

// largestFeatures returns the top features, or all non-zero ones if top is 0, by their largest weight.
func largestFeatures(m *model.Model, top int) []int {
	var features []int
	sizes, floor := make([]float64, m.Features()), 0.0
	trim := func() {
		slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
		if top > 0 && len(features) > top {
			features, floor = features[:top], sizes[features[top-1]]
		}
	}
	for j := range sizes {
		if sizes[j] = floats.Norm(m.Feature(j), math.Inf(1)); sizes[j] > floor {
			if features = append(features, j); len(features) == 2*top {
				trim()
			}
		}
	}
	trim()
	return features
}

// featureNames returns the faster way to name n features: one by one, or from a list of all.
func featureNames(m *model.Model, n int) func(j int) string {
	if n < 1000 {
		return m.Name
	}
	names := append(m.Schema.Names(), model.InterceptName)
	return func(j int) string { return names[j] }
}

// shownOutputs returns the outputs whose weights a feature's rows show: with standard errors all of
// them, and otherwise the one with the largest weight.
func shownOutputs(m *model.Model, j int) (outputs []int) {
	weights, largest := m.Feature(j), 0
	for k, w := range weights {
		outputs = append(outputs, k)
		if math.Abs(w) > math.Abs(weights[largest]) {
			largest = k
		}
	}
	if m.StandardErrors != nil || j == m.Features() {
		return outputs
	}
	return []int{largest}
}

func (in inspection) table(m *model.Model, features []int) table {
	estimates, outputs := m.Estimates(in.level), m.Outputs()
	header := []string{"feature", "weight"}
	if outputs > 1 {
		header = []string{"feature", "class", "weight"}
	}
	if estimates != nil {
		header = append(header, "std. error", fmt.Sprintf("%.4g%% interval", 100*in.level), "p")
	}
	rows, names := table{header}, featureNames(m, len(features))
	for _, j := range features {
		for _, k := range shownOutputs(m, j) {
			row := []string{names(j)}
			if outputs > 1 {
				row = append(row, m.Schema.Classes[k])
			}
			row = append(row, fmt.Sprintf("% .6g", m.Feature(j)[k]))
			if estimates != nil {
				e := estimates[j*outputs+k]
				row = append(row, fmt.Sprintf("%.6g", e.StandardError), fmt.Sprintf("% .6g to %.6g", e.Low, e.High), fmt.Sprintf("%.3g", e.P))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (in inspection) object(m *model.Model, features []int) map[string]any {
	estimates, outputs := m.Estimates(in.level), m.Outputs()
	weights, names := []map[string]any{}, featureNames(m, len(features))
	for _, j := range features {
		for k, weight := range m.Feature(j) {
			entry := map[string]any{"feature": names(j), "weight": weight}
			if outputs > 1 {
				entry["class"] = m.Schema.Classes[k]
			}
			if estimates != nil {
				e := estimates[j*outputs+k]
				entry["standard_error"], entry["p"] = number(e.StandardError), number(e.P)
				entry["low"], entry["high"] = number(e.Low), number(e.High)
			}
			weights = append(weights, entry)
		}
	}
	object := modelJSON(m)
	object["weights"], object["intercept"], object["standardize"] = weights, m.Intercept, m.Standardize
	if estimates != nil {
		object["level"] = in.level
	}
	if m.Packed != nil {
		object["bits"] = m.Packed.Bits
	}
	return object
}
