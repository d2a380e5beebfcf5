package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/internal/cell"
)

// wantsJSON reports whether --json was given.
func wantsJSON(cmd *cobra.Command) bool {
	want, _ := cmd.Flags().GetBool("json")
	return want
}

// printJSON prints one object on standard output.
func printJSON(cmd *cobra.Command, object any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(object)
}

// A number is a float64 that JSON shows as null when it is NaN or infinite.
type number float64

// MarshalJSON implements json.Marshaler.
func (n number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// printf prints results for people on standard output.
func printf(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), format, args...)
}

// notef prints a line on standard error: a notice, a warning or an error.
func notef(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("laconic: " + fmt.Sprintf(format, args...))
}

// A table is rows of cells for people, printed with its columns lined up.
type table [][]string

// addf adds a row of a name and a formatted value.
func (t *table) addf(name, format string, args ...any) {
	*t = append(*t, []string{name, fmt.Sprintf(format, args...)})
}

// write prints the table, indented by two spaces.
func (t table) write(w io.Writer) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = cell.Printable(text)
		}
		_, _ = fmt.Fprintln(columns, "  "+strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
}

// count spells a number of things, such as "1 row" or "12,000 rows".
func count[T int | int64](n T, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
