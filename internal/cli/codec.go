package cli

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/atomicfile"
)

func init() { register(groupResearch, 20, newCodecCommand) }

type codecCommand struct {
	*cobra.Command
	options         codec.Options
	output, decoded string
	decode          bool
	maxValues       int
}

func newCodecCommand() *cobra.Command {
	c := &codecCommand{}
	c.Command = &cobra.Command{
		Use:   "codec FILE.npy",
		Short: "Compress a vector, and compare the codecs on it",
		Long: `Compress a NumPy array of float32 or float64 values, and report the size, the error and the time.
With no --codec, the result is that of auto, and all the codecs are shown beside it.
NMSE is |x - decoded|^2 / |x|^2. At B bits, no codec beats 4^-B on Gaussian values.`,
		Example: `  laconic codec gradient.npy --bits 2
  laconic codec gradient.npy --bits 4 --codec fast -o gradient.lcv --decoded rounded.npy
  laconic codec gradient.lcv --decode --decoded rounded.npy`,
		Args: arguments("FILE"),
		RunE: func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	flagGroup(c.Command, "Encoding", func(f *pflag.FlagSet) {
		f.Float64Var(&c.options.Bits, "bits", 0, "the budget `B` for a coordinate, header included, from 0.1 to 16")
		f.StringVar(&c.options.Codec, "codec", "", "the codec's `NAME`: "+strings.Join(codec.Names(), ", "))
		f.BoolVar(&c.options.Unbiased, "unbiased", false, "use the form whose mean over seeds is the vector itself")
		f.BoolVar(&c.options.Rotate, "rotate", false, "rotate the vector at random first, whatever the codec")
		f.Uint64Var(&c.options.Key, "seed", 0, "the seed `N` of the rotation and of random rounding")
	})
	flagGroup(c.Command, "Files", func(f *pflag.FlagSet) {
		f.StringVarP(&c.output, "output", "o", "", "write the message to `FILE`")
		f.StringVar(&c.decoded, "decoded", "", "write what the message decodes to as `FILE.npy`")
		f.BoolVar(&c.decode, "decode", false, "read a message that -o wrote, and write it to --decoded as a flat array")
		f.IntVar(&c.maxValues, "max-values", 1<<27, "with --decode, refuse a message of more than `N` values")
	})
	return c.Command
}

func (c *codecCommand) run(path string) error {
	switch err := c.options.Check(); {
	case c.decode && (c.decoded == "" || c.output != ""):
		return usagef("--decode writes to --decoded FILE.npy, and not to -o")
	case c.decode:
	case c.options.Codec != "none" && !c.Flags().Changed("bits"):
		return usagef("give a budget with --bits, such as --bits 2")
	case err != nil:
		return usageError(err)
	}
	if err := checkOutputs(c.Command, []string{path}, c.output, c.decoded); err != nil {
		return err
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if c.decode {
		return c.decodeMessage(path, file)
	}
	array, err := parseFloatArray(file)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case len(array.values) == 0:
		return fmt.Errorf("%s: the array is empty", path)
	case array.size == 4:
		return encodeArray[float32](c, path, array)
	}
	return encodeArray[float64](c, path, array)
}

func (c *codecCommand) decodeMessage(path string, message []byte) error {
	x, err := codec.Decode[float64](message, c.maxValues)
	if errors.Is(err, codec.ErrTooLong) {
		return fmt.Errorf("%s: %w: raise --max-values if you trust the file", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := atomicfile.Write(c.decoded, func(w io.Writer) error { return npy.Write(w, x) }); err != nil {
		return err
	}
	if wantsJSON(c.Command) {
		return printJSON(c.Command, map[string]int{"values": len(x), "bytes": len(message)})
	}
	printf(c.Command, "Wrote %d values to %s\n", len(x), c.decoded)
	return nil
}

// A codecTrial is one codec's result on a vector.
type codecTrial struct {
	Codec         string  `json:"codec"`
	Bytes         int     `json:"bytes"`
	Bits          float64 `json:"bits_per_coordinate"`
	NMSE          number  `json:"nmse"`
	EncodeSeconds float64 `json:"encode_seconds"`
	DecodeSeconds float64 `json:"decode_seconds"`
}

// tryCodec encodes and decodes x. The times are the best of the few runs that fit in a moment, since
// the first pays for fresh memory.
func tryCodec[T codec.Float](x []T, o codec.Options) (trial codecTrial, message []byte, decoded []T, err error) {
	trial = codecTrial{Codec: o.Codec, EncodeSeconds: math.Inf(1), DecodeSeconds: math.Inf(1)}
	for run, first := 0, time.Now(); run < 5 && time.Since(first) < 100*time.Millisecond; run++ {
		start := time.Now()
		if message, err = codec.Encode(message[:0], x, nil, o); err != nil {
			return trial, nil, nil, err
		}
		encoded := time.Now()
		if decoded, err = codec.Decode[T](message, len(x)); err != nil {
			return trial, nil, nil, err
		}
		trial.DecodeSeconds = min(trial.DecodeSeconds, time.Since(encoded).Seconds())
		trial.EncodeSeconds = min(trial.EncodeSeconds, encoded.Sub(start).Seconds())
	}
	trial.Bytes, trial.Bits, trial.NMSE = len(message), 8*float64(len(message))/float64(len(x)), number(codec.NMSE(x, decoded))
	return trial, message, decoded, nil
}

func encodeArray[T codec.Float](c *codecCommand, path string, array floatArray) error {
	x := make([]T, len(array.values)/array.size)
	if _, err := binary.Decode(array.values, array.order, x); err != nil {
		return err
	}
	o, others := c.options, []string(nil)
	if o.Codec == "" {
		o.Codec, others = codec.Auto, codec.Names()[1:]
	}
	chosen, message, decoded, err := tryCodec(x, o)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	trials := []codecTrial{chosen}
	for _, o.Codec = range others {
		if o.Check() != nil {
			continue // It has no unbiased form.
		}
		trial, _, _, err := tryCodec(x, o)
		if err = errors.Join(err, c.Context().Err()); err != nil {
			return err
		}
		trials = append(trials, trial)
	}
	if c.output != "" {
		err = atomicfile.WriteBytes(c.output, message)
	}
	if c.decoded != "" && err == nil {
		err = array.saveWith(c.decoded, decoded)
	}
	if err != nil {
		return err
	}
	return c.report(len(x), trials)
}

func (c *codecCommand) report(values int, trials []codecTrial) error {
	bound := math.Exp2(-2 * c.options.Bits)
	if trials[0].Bits > c.options.Bits && trials[0].Codec != "none" {
		notef(c.Command, "%d values at %g bits leave no room for the header, so the message is over the budget", values, c.options.Bits)
	}
	if wantsJSON(c.Command) {
		return printJSON(c.Command, struct {
			codecTrial
			Values int          `json:"values"`
			Codecs []codecTrial `json:"codecs"`
		}{trials[0], values, trials})
	}
	printf(c.Command, "%-16s %10s %7s %10s %9s %10s %10s\n", "codec", "bytes", "bits", "NMSE", "x 4^-B", "encode ms", "decode ms")
	for _, t := range trials {
		printf(c.Command, "%-16s %10d %7.3f %10.4g %9.3g %10.3f %10.3f\n",
			t.Codec, t.Bytes, t.Bits, t.NMSE, float64(t.NMSE)/bound, 1000*t.EncodeSeconds, 1000*t.DecodeSeconds)
	}
	return nil
}
