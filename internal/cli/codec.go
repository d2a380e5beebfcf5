package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/tensorfile"
	"github.com/laconic-ml/laconic/internal/tensorpack"
)

func init() { register(groupResearch, 20, newCodecCommand) }

type codecCommand struct {
	*cobra.Command
	options         codec.Options
	output, decoded string
	decode          bool
	maxValues       int64
	keep            []string
}

// longestMessage is the most values that go into one message, which is coded in memory. A longer array is
// streamed as a file of tensors is.
const longestMessage = 1 << 27

func newCodecCommand() *cobra.Command {
	c := &codecCommand{}
	c.Command = &cobra.Command{
		Use:   "codec FILE",
		Short: "Compress a vector or a file of tensors, and compare the codecs",
		Long: `Compress a .npy, .npz or .safetensors file, and report the size, the error and the time.

The default codec is auto. For a single array, the report shows the other codecs beside it. In a file
of tensors, the floats share the budget so that their total squared error is least, and other tensors
are copied unchanged. Names, shapes and types are kept.

The error is the NMSE, |x - decoded|^2 / |x|^2. At B bits, no codec beats 4^-B on Gaussian values.`,
		Example: `  laconic codec gradient.npy --bits 2
  laconic codec gradient.npy --bits 4 --codec fast -o gradient.lcv --decoded rounded.npy
  laconic codec model.safetensors --bits 4 --keep '*norm*' -o model.lcv
  laconic codec model.lcv --decode --decoded rounded.safetensors`,
		Args: arguments("FILE"),
		RunE: func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	flagGroup(c.Command, "Encoding", func(f *pflag.FlagSet) {
		f.Float64Var(&c.options.Bits, "bits", 0, "spend `B` bits on each value, header included, from 0.1 to 16")
		f.StringVar(&c.options.Codec, "codec", "", "the codec's `NAME`: "+strings.Join(codec.Names(), ", "))
		f.BoolVar(&c.options.Unbiased, "unbiased", false, "use the form whose mean over seeds is the vector itself")
		f.BoolVar(&c.options.Rotate, "rotate", false, "rotate the vector at random first, whatever the codec")
		f.StringArrayVar(&c.keep, "keep", nil, "pass the tensors named `PATTERN` through unchanged; * matches any text (repeatable)")
		f.Uint64Var(&c.options.Key, "seed", 0, "the seed `N` of the rotation and of random rounding")
	})
	flagGroup(c.Command, "Files", func(f *pflag.FlagSet) {
		f.StringVarP(&c.output, "output", "o", "", "write the compressed form to `FILE`")
		f.StringVar(&c.decoded, "decoded", "", "write the decompressed values to `FILE`: .npy, .npz or .safetensors")
		f.BoolVar(&c.decode, "decode", false, "read a file that -o wrote, and write its values to --decoded")
		f.Int64Var(&c.maxValues, "max-values", 0, "with --decode, refuse more than `N` values (default: 2^27 for one array, 2^36 for tensors)")
	})
	return c.Command
}

func (c *codecCommand) run(path string) error {
	switch err := c.options.Check(); {
	case c.decode && (c.decoded == "" || c.output != ""):
		return usagef("--decode needs --decoded FILE for its output, and takes no -o")
	case c.decode:
	case c.options.Codec != "none" && !c.Flags().Changed("bits"):
		return usagef("give a budget with --bits, such as --bits 2, or --decode to read a compressed file")
	case err != nil:
		return usageError(err)
	}
	if err := checkOutputs(c.Command, []string{path}, c.output, c.decoded); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	input, err := seekable(file)
	if err != nil {
		return err
	}
	if c.decode {
		return c.decodeFile(path, input)
	}
	tensors, err := tensorfile.Read(input, input.Size(), path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	target, err := tensors.As(tensorfile.FormatOf(c.decoded))
	if err != nil {
		return usagef("cannot write %s: %w", c.decoded, err)
	}
	if tensors.Format != tensorfile.NPY {
		return c.pack(path, tensors, target)
	}
	switch array := tensors.Tensors[0]; {
	case !array.Type.IsFloat():
		return fmt.Errorf("%s: it holds values of type %q, not floats: save x.astype(\"float32\")", path, array.Type.Name)
	case array.Size == 0:
		return fmt.Errorf("%s: the array is empty", path)
	case array.Type.Bytes() == 2 || array.Values() > longestMessage || len(c.keep) > 0:
		return c.pack(path, tensors, target)
	case array.Type == tensorfile.Float32:
		return encodeArray[float32](c, path, tensors, target)
	}
	return encodeArray[float64](c, path, tensors, target)
}

// checkExtensions refuses an output whose name promises another format than it would get.
func (c *codecCommand) checkExtensions() error {
	switch {
	case tensorfile.FormatOf(c.output) != "":
		return usagef("-o writes the compressed form, which is not %s: name a .lcv file, or use --decoded %s", filepath.Ext(c.output), c.output)
	case promisesAnother(c.output) || slices.Contains([]string{".txt", ".svm", ".model"}, strings.ToLower(filepath.Ext(c.output))):
		return usagef("-o writes the compressed form, which is not %s: name a .lcv file", filepath.Ext(c.output))
	case filepath.Ext(c.decoded) != "" && tensorfile.FormatOf(c.decoded) == "":
		return usagef("--decoded cannot write %s: name a .npy, .npz or .safetensors file", filepath.Ext(c.decoded))
	}
	return nil
}

// seekable gives random access to a file. A pipe is read into memory.
func seekable(file *os.File) (*io.SectionReader, error) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return io.NewSectionReader(file, 0, info.Size()), nil
	}
	contents, err := io.ReadAll(file)
	return io.NewSectionReader(bytes.NewReader(contents), 0, int64(len(contents))), err
}

func (c *codecCommand) decodeFile(path string, input *io.SectionReader) error {
	if err := c.checkExtensions(); err != nil {
		return err
	}
	start := make([]byte, len(tensorpack.Magic))
	if _, err := input.ReadAt(start, 0); err == nil && string(start) == tensorpack.Magic {
		return c.unpack(path, input)
	}
	// No message takes much more than the 8 bytes a value of the lossless codec.
	if input.Size()/9 > max(c.limit(longestMessage), 1<<10) {
		return fmt.Errorf("%s: it is corrupt, or too long for a message: raise --max-values if you trust the file", path)
	}
	message := make([]byte, input.Size())
	if _, err := io.ReadFull(input, message); err != nil {
		return err
	}
	return c.decodeMessage(path, message)
}

// limit returns --max-values, or this default.
func (c *codecCommand) limit(usual int64) int64 {
	if c.Flags().Changed("max-values") {
		return c.maxValues
	}
	return usual
}

func (c *codecCommand) decodeMessage(path string, message []byte) error {
	x, err := codec.Decode[float64](message, int(min(c.limit(longestMessage), codec.MaxLength)))
	if errors.Is(err, codec.ErrTooLong) {
		return fmt.Errorf("%s: %w: raise --max-values if you trust the file", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if format := tensorfile.FormatOf(c.decoded); format != "" && format != tensorfile.NPY {
		return usagef("%s holds one flat array with no name: give --decoded a .npy file", path)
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

func encodeArray[T codec.Float](c *codecCommand, path string, file *tensorfile.File, target *tensorfile.Layout) error {
	array := &file.Tensors[0]
	raw, x := make([]byte, array.Size), make([]T, array.Values())
	values, err := file.Open(0)
	if err == nil {
		_, err = io.ReadFull(values, raw)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	tensorfile.Load(array, x, raw)
	// A message holds no shape, so it lists the values in the order that NumPy's ravel and reshape expect.
	x = tensorfile.RowMajor(array, x)
	o, others := c.options, []string(nil)
	if o.Codec == "" {
		o.Codec, others = codec.Auto, codec.Names()[1:]
	}
	chosen, message, decoded, err := tryCodec(x, o)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := c.checkExtensions(); err != nil {
		return err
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
	tensorfile.Store(array, raw, tensorfile.FileOrder(array, decoded))
	err = c.writeOutputs(target, func(packed io.Writer, rounded *tensorfile.Writer) error {
		if _, err := packed.Write(message); err != nil || rounded == nil {
			return err
		}
		if err := rounded.Next(); err != nil {
			return err
		}
		_, err := rounded.Write(raw)
		return errors.Join(err, rounded.Close())
	})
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
