package codec

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/internal/vectors"
)

var update = flag.Bool("update", false, "rewrite testdata/messages-v0-interleaved.json")

// stored is a message, and the digest of the float64 values that it decodes to.
type stored struct {
	Name    string
	Message []byte
	Digest  string
}

func digest(t testing.TB, message []byte) string {
	x, err := Decode[float64](message, 1<<16)
	if err != nil {
		t.Fatal(err)
	}
	bytes, _ := binary.Append(nil, binary.LittleEndian, x)
	return fmt.Sprintf("%.8x", sha256.Sum256(bytes))
}

// storedMessages returns the messages of the first release, which are never rewritten, and those of the interleaved trellis.
func storedMessages(t testing.TB) []stored {
	const interleaved = "testdata/messages-v0-interleaved.json"
	if *update {
		var messages []stored
		for _, bits := range []float64{1, 3.5, 12.5} {
			// Real messages of this form are long, so these ask for it by hand.
			x, o := vectors.Laplace.Draw(1000, 1), Options{Bits: bits, Key: 4}
			s := newSource(x, 1)
			a := s.encode(&longTrellis, o)
			message := binary.LittleEndian.AppendUint32(o.appendHeader(nil, a.tag, len(x)), packScale(a.gain, s.exponent))
			message = o.seal(append(message, a.body.values...), 0)
			messages = append(messages, stored{fmt.Sprintf("interleaved trellis, %g bits", bits), message, digest(t, message)})
		}
		text, _ := json.MarshalIndent(messages, "", " ")
		if err := os.WriteFile(interleaved, append(text, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return append(readStored(t, "testdata/messages-v0.json"), readStored(t, interleaved)...)
}

func readStored(t testing.TB, path string) (messages []stored) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &messages)
	}
	if err != nil {
		t.Fatal(err)
	}
	return messages
}

// This holds the format still, and on other processors it shows that they decode to the same bits.
func TestStoredMessagesDecodeAsBefore(t *testing.T) {
	for _, s := range storedMessages(t) {
		if got := digest(t, s.Message); got != s.Digest {
			t.Errorf("%s: decodes to digest %s, want %s", s.Name, got, s.Digest)
		}
	}
}

func checkDecoded[T Float](t *testing.T, x []T, err error) {
	if _, notFinite := checkVector(x, nil); err == nil && notFinite != nil {
		t.Errorf("decoded vector: %v", notFinite)
	}
}

// Decoders share scratch space with encoders, which must not be affected.
func TestCorruptBodiesDoNoHarm(t *testing.T) {
	x, g := vectors.GaussianCubed.Draw(9000, 1), generator(1)
	for _, bits := range []float64{0.3, 1, 4, 12} {
		o := Options{Codec: "entropy", Bits: bits, Soft: true, Bare: true}
		want, decoded := roundTrip(t, x, o)
		for range 300 {
			corrupt := slices.Clone(want)
			corrupt[g.below(60)] ^= 1 << g.below(8)
			checkDecoded(t, decoded, DecodeBare(decoded, corrupt, 0))
			if got, err := Encode(nil, x, nil, o); err != nil || !slices.Equal(got, want) {
				t.Fatalf("at %g bits the message changed (error: %v)", bits, err)
			}
		}
	}
}

// FuzzDecode gives its input a valid checksum, so that it reaches the codecs.
func FuzzDecode(f *testing.F) {
	for _, s := range storedMessages(f) {
		f.Add(s.Message[:len(s.Message)-checksumBytes])
	}
	f.Fuzz(func(t *testing.T, unsealed []byte) {
		message := Options{}.seal(slices.Clone(unsealed), 0)
		wide, err := Decode[float64](message, 20000)
		checkDecoded(t, wide, err)
		narrow, err := Decode[float32](message, 20000)
		checkDecoded(t, narrow, err)
	})
}

func FuzzDecodeExact(f *testing.F) {
	for _, x := range [][]float64{{1, 2, -300}, {0.1}, vectors.Sparse.Draw(200, 1), slices.Repeat([]float64{1, 2, 2, 700}, 2048)} {
		f.Add(AppendExact(nil, x), uint16(len(x)))
	}
	f.Add(AppendSet(nil, []uint32{1, 5, 6}), uint16(9))
	f.Fuzz(func(t *testing.T, code []byte, n uint16) {
		if x := make([]float64, n); DecodeExact(x, code) == nil {
			checkExact(t, x)
		}
		if members, err := DecodeSet(code, int(n)); err == nil && (!slices.IsSorted(members) || len(members) > int(n)) {
			t.Errorf("decoded %v as a set below %d", members, n)
		}
	})
}
