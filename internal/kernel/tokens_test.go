package kernel

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var plainDecimal = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)$`)

// slowDecimal is ParseDecimal by way of the standard library.
func slowDecimal(token string) Decimal {
	whole, fraction, _ := strings.Cut(token, ".")
	m, err := strconv.ParseInt(whole+fraction, 10, 64)
	if len(token) > 16 || !plainDecimal.MatchString(token) || err != nil || math.Abs(float64(m)) > MaxMantissa {
		return NotDecimal
	}
	return NewDecimal(int32(m), len(fraction))
}

func checkTokens(t *testing.T, text []byte) {
	var tokens Tokens
	tokens.Scan(slices.Clip(text), NewDelimiters(' ', ':', '\n'))
	k, start := 0, 0
	for i, c := range text {
		if c != ' ' && c != ':' && c != '\n' {
			continue
		}
		token := string(text[start:i])
		if string(tokens.Text(k)) != token || tokens.Marks[k] != c || tokens.Numbers[k] != slowDecimal(token) {
			t.Fatalf("token %d is %q, %q, %d; want %q, %q, %d", k, tokens.Text(k), tokens.Marks[k], tokens.Numbers[k], token, c, slowDecimal(token))
		}
		k, start = k+1, i+1
	}
	if k != len(tokens.Marks) {
		t.Fatalf("%d tokens, want %d", len(tokens.Marks), k)
	}

	room := k/2 + PairSlack
	index, values := make([]uint32, room), make([]Decimal, room)
	wantIndex, wantValues := make([]uint32, room), make([]Decimal, room)
	for k := range tokens.Marks {
		last := uint32(k % 3)
		read, wrote := tokens.Pairs(k, last, 1, index, values)
		wantRead, wantWrote := copyPairsPortable(tokens.Marks[k:], tokens.Numbers[k:], last, 1, wantIndex, wantValues)
		if read != wantRead || !slices.Equal(index[:wrote], wantIndex[:wantWrote]) || !slices.Equal(values[:wrote], wantValues[:wantWrote]) {
			t.Fatalf("from token %d of %q: read %d pairs and wrote %d; want %d and %d", k, text, read, wrote, wantRead, wantWrote)
		}
	}
}

const edgeTokens = "134217727 134217728 -134217727 -134217728 - . -. -.5 5. 1..2 --1 1-  .000000000000001 " +
	"0.000000000000001 0000000000000001 200000000 4294967297 9999999999999999 "

func TestTokens(t *testing.T) {
	checkTokens(t, []byte(edgeTokens+strings.Repeat("1", 257)+" "+edgeTokens+strings.Repeat(":", 200)))
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var text []byte
		for i := range random.IntN(120) {
			text = append(strconv.AppendInt(text, int64(2*i+random.IntN(2)), 10), ':')
			v := random.NormFloat64() * math.Pow10(random.IntN(18)-12)
			text = append(strconv.AppendFloat(text, v, 'f', random.IntN(3)*random.IntN(3)*random.IntN(5), 64), ' ')
		}
		for range min(len(text), random.IntN(4)*random.IntN(20)) {
			text[random.IntN(len(text))] = "0-..:: \n+e\x00\xb0/"[random.IntN(13)]
		}
		checkTokens(t, text)
	}
}

func FuzzTokens(f *testing.F) {
	f.Add([]byte(edgeTokens))
	f.Fuzz(checkTokens)
}
