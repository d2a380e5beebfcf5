package model

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/laconic-ml/laconic/data"
)

const threeClassFile = `solver_type L2R_LR
nr_class 3
label 7 2 5
nr_feature 2
bias 2
w
1 2 3 
4 5 6.5 
0 0 0 
`

func TestFilesKeepTheWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := binaryModel()
		m.Schema.Classes = []string{"a", "b", "c", "d"}[:rapid.IntRange(2, 4).Draw(t, "classes")]
		m.Classes = len(m.Schema.Classes)
		m.Schema.Index = rapid.SliceOfNDistinct(rapid.Uint32Max(data.MaxIndex), 0, 80, rapid.ID).Draw(t, "index")
		slices.Sort(m.Schema.Index)
		m.Weights = make([]float64, (len(m.Schema.Index)+1)*m.Outputs())
		for _, at := range rapid.SliceOf(rapid.IntRange(0, len(m.Weights)-1)).Draw(t, "non-zero") {
			m.Weights[at] = rapid.Float64Range(-1e300, 1e300).Draw(t, "weight")
		}
		if rapid.Bool().Draw(t, "errors") {
			m.StandardErrors = slices.Clone(m.Weights)
		}
		got := must(Read(bytes.NewReader(must(m.MarshalBinary()))))
		if !slices.Equal(got.WeightsFor(&m.Schema), m.Weights) {
			t.Fatal("the weights changed")
		}
		got.Weights, got.Schema.Index = m.Weights, m.Schema.Index
		if diff := cmp.Diff(m, got, closely); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestVersion1(t *testing.T) {
	same(t, must(Load("testdata/version1.model")), binaryModel())
}

func wideModel(nonzero int) *Model {
	const features = 1_000_000
	random, m := rand.New(rand.NewPCG(1, 2)), binaryModel()
	m.Schema.Index, m.Weights = make([]uint32, features), make([]float64, features+1)
	for j := range m.Schema.Index {
		m.Schema.Index[j] = uint32(2*j + random.IntN(2))
		if j%(features/nonzero) == 0 {
			m.Weights[j] = random.NormFloat64()
		}
	}
	return m
}

func TestSparseModelsAreSmall(t *testing.T) {
	if size := len(must(wideModel(100).MarshalBinary())); size > 1500 {
		t.Errorf("100 weights of a million took %d bytes", size)
	}
}

func TestDamageIsNoticed(t *testing.T) {
	content := must(binaryModel().MarshalBinary())
	for i := range content {
		flipped := slices.Clone(content)
		flipped[i] ^= 0x10
		if new(Model).UnmarshalBinary(flipped) == nil || new(Model).UnmarshalBinary(content[:i]) == nil {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
	content[len(magic)]++
	if err := new(Model).UnmarshalBinary(content); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("a later version gave %v", err)
	}
}

func TestReadLIBLINEAR(t *testing.T) {
	l := must(ReadLIBLINEAR(strings.NewReader(threeClassFile)))
	var out bytes.Buffer
	if err := l.Write(&out); err != nil {
		t.Fatal(err)
	}
	same(t, out.String(), threeClassFile)

	same(t, must(Read(strings.NewReader("\ufeff"+strings.ReplaceAll(threeClassFile, "\n", "\r\n")))), l.Model())

	l.W[6] = 0.25
	m := l.Model()
	same(t, m.Schema.Classes, []string{"2", "5", "7"})
	same(t, m.Weights, []float64{2, 3, 1, 5, 6.5, 4, 0, 0, 0.5})
	same(t, m.Class([]float64{1, 1, 1}), 2) // a tie goes to the label listed first
	same(t, must(m.LIBLINEAR()).Model().Weights, m.Weights)

	for _, fault := range [][3]string{
		{"L2R_LR", "L3", "unknown solver_type"}, {"7 2 5", "7 2 7", "3 different labels"},
		{"6.5", "nan", `"nan" for a weight`}, {"nr_feature 2", "nr_feature 2000000000", "cut short"},
		{"bias", "# bias", "unknown key"},
	} {
		_, err := Read(strings.NewReader(strings.Replace(threeClassFile, fault[0], fault[1], 1)))
		if err == nil || !strings.Contains(err.Error(), fault[2]) {
			t.Errorf("with %q: got %v, want %q", fault[1], err, fault[2])
		}
	}
}

// FuzzRead repairs the checksum, so that mutations reach the decoder behind it.
func FuzzRead(f *testing.F) {
	m := binaryModel()
	f.Add(must(m.MarshalBinary()))
	m.StandardErrors = m.Weights
	f.Add(must(m.MarshalBinary()))
	f.Add([]byte(threeClassFile))
	f.Add([]byte("solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 1\nbias -1\nrho 0.5\nw\n1\n"))
	rows := fourRows("no", "no", "yes", "yes")
	f.Fuzz(func(t *testing.T, content []byte) {
		if end := len(content) - crc32.Size; bytes.HasPrefix(content, []byte(magic)) {
			content = binary.LittleEndian.AppendUint32(slices.Clone(content[:end]), crc32.ChecksumIEEE(content[:end]))
		}
		m, err := Read(bytes.NewReader(content))
		if err != nil {
			return
		}
		if got := len(m.Scores(rows)); got != 4*m.Outputs() {
			t.Errorf("%d scores", got)
		}
		m.Evaluate(rows)
		m.Estimates(0.95)
		if err := m.WriteCSV(io.Discard); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkMillionWeights(b *testing.B) {
	m, path := wideModel(1_000_000), filepath.Join(b.TempDir(), "model")
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			must(m.MarshalBinary())
		}
	})
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			must(0, m.Save(path))
		}
	})
	b.Run("load", func(b *testing.B) {
		must(0, m.Save(path))
		for b.Loop() {
			must(Load(path))
		}
	})
}
