package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/tensorfile"
	"github.com/laconic-ml/laconic/internal/tensorpack"
)

// mostTensorValues keeps a small packed file from filling a disk unasked. It is hundreds of gigabytes of floats.
const mostTensorValues = 1 << 36

// writeOutputs calls fill with writers for -o and --decoded. The second is nil if that flag was not given.
func (c *codecCommand) writeOutputs(target *tensorfile.Layout, fill func(io.Writer, *tensorfile.Writer) error) error {
	withDecoded := func(packed io.Writer) error {
		if c.decoded == "" {
			return fill(packed, nil)
		}
		return atomicfile.Write(c.decoded, func(w io.Writer) error {
			decoded, err := tensorfile.NewWriter(w, target)
			if err != nil {
				return err
			}
			return fill(packed, decoded)
		})
	}
	if c.output == "" {
		return withDecoded(io.Discard)
	}
	return atomicfile.Write(c.output, withDecoded)
}

// kept returns the test for the names that --keep matches. Each pattern must match a tensor.
func (c *codecCommand) kept(path string, tensors []tensorfile.Tensor) (func(string) bool, error) {
	var patterns []*regexp.Regexp
	for _, text := range c.keep {
		pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*") + "$")
		if err != nil || !slices.ContainsFunc(tensors, func(t tensorfile.Tensor) bool { return pattern.MatchString(t.Name) }) {
			return nil, usagef("--keep %q matches the whole name of no tensor in %s", text, path)
		}
		patterns = append(patterns, pattern)
	}
	return func(name string) bool {
		return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
	}, nil
}

// A tensorRow is the result for one tensor.
type tensorRow struct {
	Name      string  `json:"name"`
	Type      string  `json:"dtype"`
	Shape     []int64 `json:"shape"`
	Values    int64   `json:"values"`
	Bytes     int64   `json:"bytes"`
	Bits      float64 `json:"bits_per_coordinate"`
	NMSE      number  `json:"nmse"`
	Unchanged bool    `json:"unchanged"`
}

// packSummary is the result for a file of tensors. Values, Bits and NMSE are for the floats that share the budget.
type packSummary struct {
	Codec         string      `json:"codec"`
	Bytes         int64       `json:"bytes"`
	Values        int64       `json:"values"`
	Bits          float64     `json:"bits_per_coordinate"`
	NMSE          number      `json:"nmse"`
	PassedBytes   int64       `json:"unchanged_bytes"`
	EncodeSeconds float64     `json:"encode_seconds"`
	Tensors       []tensorRow `json:"tensors"`
}

func bitsEach(bytes, values int64) float64 {
	if values == 0 {
		return 0
	}
	return 8 * float64(bytes) / float64(values)
}

func (c *codecCommand) pack(path string, file *tensorfile.File, target *tensorfile.Layout) error {
	if err := c.checkExtensions(); err != nil {
		return err
	}
	keep, err := c.kept(path, file.Tensors)
	if err != nil {
		return err
	}
	start := time.Now()
	plan, err := tensorpack.NewPlan(c.Context(), file, c.options, keep)
	if errors.Is(err, codec.ErrNotFinite) {
		return fmt.Errorf("%s: %w; --keep NAME passes a tensor through unchanged", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var results []tensorpack.Result
	s := packSummary{Codec: cmp.Or(c.options.Codec, codec.Auto), Tensors: []tensorRow{}}
	err = c.writeOutputs(target, func(packed io.Writer, decoded *tensorfile.Writer) (err error) {
		results, s.Bytes, err = plan.Pack(c.Context(), packed, decoded)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.EncodeSeconds = time.Since(start).Seconds()
	var total tensorpack.Result
	for i, r := range results {
		t := &file.Tensors[i]
		s.Tensors = append(s.Tensors, tensorRow{t.Name, t.Type.Name, t.Shape, t.Values(), r.Bytes, bitsEach(r.Bytes, t.Values()), number(r.NMSE()), r.Passed})
		if r.Passed {
			s.PassedBytes += t.Size
		} else {
			s.Values += t.Values()
			total.Add(r)
		}
	}
	s.Bits, s.NMSE = bitsEach(s.Bytes-s.PassedBytes, s.Values), number(total.NMSE())
	if s.Values > 0 && s.Bytes > plan.Budget {
		notef(c.Command, "%s at %g bits leave no room for the names and headers, so the file is over the budget", count(s.Values, "value"), c.options.Bits)
	}
	if first := slices.IndexFunc(results, func(r tensorpack.Result) bool { return r.Omitted > 0 }); first >= 0 {
		notef(c.Command, "%s got no bits, since the bits remove more error elsewhere; the first are in tensor %.200q. Raise --bits, or name tensors with --keep",
			count(total.Omitted, "value"), file.Tensors[first].Name)
	}
	if wantsJSON(c.Command) {
		return printJSON(c.Command, s)
	}
	s.print(c)
	return nil
}

func (s *packSummary) print(c *codecCommand) {
	rows := table{{"tensor", "type", "shape", "bytes", "bits", "NMSE"}}
	for _, t := range s.Tensors {
		nmse := fmt.Sprintf("%.4g", t.NMSE)
		if t.Unchanged {
			nmse = "unchanged"
		}
		rows = append(rows, []string{t.Name, t.Type, fmt.Sprint(t.Shape), fmt.Sprint(t.Bytes), fmt.Sprintf("%.3f", t.Bits), nmse})
	}
	rows.write(c.OutOrStdout())
	printf(c.Command, "%s in %.2f s: %s at %.3f bits with NMSE %.4g, and %s unchanged.\n",
		count(s.Bytes, "byte"), s.EncodeSeconds, count(s.Values, "value"), s.Bits, s.NMSE, count(s.PassedBytes, "byte"))
}

func (c *codecCommand) unpack(path string, input *io.SectionReader) error {
	packed, err := tensorpack.NewReader(input, input.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	values, limit := int64(0), c.limit(mostTensorValues)
	for _, t := range packed.Tensors {
		if t.Values() > limit-values {
			return fmt.Errorf("%s: it has more than %s: raise --max-values if you trust the file", path, count(limit, "value"))
		}
		values += t.Values()
	}
	target, err := packed.As(tensorfile.FormatOf(c.decoded))
	if err != nil {
		return usagef("cannot write %s: %w", c.decoded, err)
	}
	err = c.writeOutputs(target, func(_ io.Writer, decoded *tensorfile.Writer) error { return packed.Unpack(c.Context(), decoded) })
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if wantsJSON(c.Command) {
		return printJSON(c.Command, map[string]int64{"values": values, "bytes": input.Size(), "tensor_count": int64(len(packed.Tensors))})
	}
	printf(c.Command, "Wrote %s with %s to %s\n", count(len(packed.Tensors), "tensor"), count(values, "value"), c.decoded)
	return nil
}
