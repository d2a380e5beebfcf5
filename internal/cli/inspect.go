package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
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

Features are ranked by their weight times their column's standard deviation. A logistic, Poisson,
gamma, Tweedie or least-squares model that was trained with --l2 0 shows a table of coefficients
instead, with standard errors, confidence intervals, p-values, and odds or rate ratios.`,
		Example: `  laconic inspect churn.model
  laconic inspect churn.model --top 0 --json`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return in.run(cmd, args[0]) },
	}
	cmd.Flags().IntVar(&in.top, "top", 20, "show the `N` features that matter most, or all with 0; a table of coefficients shows all unless this is given")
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
	for _, notice := range m.Notices() {
		notef(cmd, "%s", notice)
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, in.object(m, features))
	}
	if m.Packed != nil {
		printf(cmd, "Compressed to %g bits a weight, so it has no certificate.\n", m.Packed.Bits)
	}
	if m.Training.Status != "" {
		printf(cmd, "%s\n", verdict(m))
	}
	rows := append(describeModel(m), describeReferences(m)...)
	rows.addf("method", "%s", m.Training.Method)
	rows.addf("weights", "%s", count(nonzeroWeights(m), "non-zero weight"))
	rows.write(cmd.OutOrStdout())
	printf(cmd, "\n")
	in.table(m, features).write(cmd.OutOrStdout())
	if note := footnote(m, features); note != "" {
		printf(cmd, "\n%s\n", note)
	}
	return nil
}

// footnote says how to read a table of these features, where it could be misread.
func footnote(m *model.Model, features []int) string {
	if m.Outputs() > 1 && m.StandardErrors == nil {
		return "Each feature is shown with the class for which its weight is largest. --json and export give all classes."
	}
	if !showsRatios(m) || m.Schema.Table == nil {
		return ""
	}
	unreferenced, shown := map[string]bool{}, slices.Sorted(slices.Values(features))
	for _, c := range m.Schema.Table.Columns {
		unreferenced[c.Name] = c.Kind == data.Categorical && c.Reference == ""
	}
	for feature := range m.Schema.Table.Features {
		if _, listed := slices.BinarySearch(shown, feature.Position); listed && unreferenced[feature.Term] {
			return fmt.Sprintf("With no --reference, every level of a category has a weight. The %s between two levels is then\n"+
				"the figure of one divided by that of the other.", m.Ratio())
		}
	}
	return ""
}

// spreadOf returns a feature's standard deviation, or 1 if the model does not know them.
func spreadOf(m *model.Model, j int) float64 {
	if m.Statistics.Spreads == nil {
		return 1
	}
	return float64(m.Statistics.Spreads[j])
}

// largestFeatures returns the top features, or all non-zero ones if top is 0, by their largest weight times their
// spread. The levels of a category follow the first of them.
func largestFeatures(m *model.Model, top int) []int {
	var features []int
	sizes, floor := make([]float64, m.Features()), -1.0
	trim := func() {
		slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
		if top > 0 && len(features) > top {
			features, floor = features[:top], sizes[features[top-1]]
		}
	}
	for j := range sizes {
		weight := floats.Norm(m.Feature(j), math.Inf(1))
		sizes[j] = weight * spreadOf(m, j)
		if weight != 0 && sizes[j] > floor {
			features = append(features, j)
			if len(features) == 2*top {
				trim()
			}
		}
	}
	trim()
	if m.Schema.Table != nil {
		keepLevelsTogether(features, m.Schema.Table)
	}
	return features
}

// keepLevelsTogether moves the features of each category up to the first of them, and keeps their order.
func keepLevelsTogether(features []int, columns *data.Table) {
	places := make(map[int]int, len(features))
	for place, j := range features {
		places[j] = place
	}
	categories := map[string][]int{}
	for feature := range columns.Features {
		if _, listed := places[feature.Position]; listed && feature.Indicator {
			categories[feature.Term] = append(categories[feature.Term], feature.Position)
		}
	}
	byPlace := func(a, b int) int { return places[a] - places[b] }
	for _, levels := range categories {
		first := places[slices.MinFunc(levels, byPlace)]
		for _, j := range levels {
			places[j] = first
		}
	}
	slices.SortStableFunc(features, byPlace)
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
	header, interval := []string{"feature", "weight"}, fmt.Sprintf("%.4g%% interval", 100*in.level)
	if outputs > 1 {
		header = []string{"feature", "class", "weight"}
	}
	if estimates != nil {
		header = append(header, "std. error", interval, "p")
	} else if m.Statistics.Spreads != nil {
		header = append(header, "weight * std. dev.")
	}
	if showsRatios(m) {
		header = append(header, m.Ratio())
	}
	if m.Ratio() != "" && estimates != nil {
		header = append(header, interval)
	}
	rows, names := table{header}, featureNames(m, len(features))
	for _, j := range features {
		for _, k := range shownOutputs(m, j) {
			row, weight := []string{names(j)}, m.Feature(j)[k]
			if outputs > 1 {
				row = append(row, m.Schema.Classes[k])
			}
			row = append(row, fmt.Sprintf("% .6g", weight))
			switch {
			case m.LeftOut(j):
				row = append(row, "left out")
			case estimates != nil:
				row = append(row, estimateCells(estimates[j*outputs+k], m.Ratio() != "")...)
			default:
				row = append(row, weightCells(m, j, weight)...)
			}
			if m.LeftOut(j) && len(row) < len(header) { // a short row would start the columns afresh
				row = append(row, make([]string, len(header)-len(row))...)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// showsRatios reports whether a ratio for one unit of each feature means something to a reader, which it does not
// for the numbered features of a penalised model.
func showsRatios(m *model.Model) bool {
	return m.Ratio() != "" && (m.StandardErrors != nil || m.Schema.Table != nil)
}

func estimateCells(e model.Estimate, withRatio bool) []string {
	cells := []string{fmt.Sprintf("%.6g", e.StandardError), fmt.Sprintf("% .6g to %.6g", e.Low, e.High), fmt.Sprintf("%.3g", e.P)}
	if withRatio {
		cells = append(cells, fmt.Sprintf("%.5g", math.Exp(e.Weight)), fmt.Sprintf("%.5g to %.5g", math.Exp(e.Low), math.Exp(e.High)))
	}
	return cells
}

// weightCells returns what follows a weight that has no standard error. An intercept has nothing.
func weightCells(m *model.Model, j int, weight float64) (cells []string) {
	if j == m.Features() {
		return nil
	}
	if m.Statistics.Spreads != nil {
		cells = append(cells, fmt.Sprintf("% .2g", weight*spreadOf(m, j)))
	}
	if showsRatios(m) {
		cells = append(cells, fmt.Sprintf("%.5g", math.Exp(weight)))
	}
	return cells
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
			if m.Ratio() != "" {
				entry["ratio"] = number(math.Exp(weight))
			}
			if estimates != nil {
				e := estimates[j*outputs+k]
				entry["standard_error"], entry["p"] = number(e.StandardError), number(e.P)
				entry["low"], entry["high"] = number(e.Low), number(e.High)
				if m.Ratio() != "" {
					entry["ratio_low"], entry["ratio_high"] = number(math.Exp(e.Low)), number(math.Exp(e.High))
				}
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
