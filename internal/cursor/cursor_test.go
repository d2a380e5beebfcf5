package cursor

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
)

func TestLimitsAreExact(t *testing.T) {
	c := Cursor{Rest: []byte{5, 5, 5, 1}}
	if c.Count(5) != 5 || c.Below(6) != 5 || c.Err != nil {
		t.Fatalf("5 was refused: %v", c.Err)
	}
	if c.Below(5) != 0 || c.Err == nil || c.Uvarint() != 0 {
		t.Error("5 is not below 5, and nothing is read after a fault")
	}
}

// FuzzFields checks that a field comes back whole, that any prefix of one fails, and that any bytes can be read.
func FuzzFields(f *testing.F) {
	f.Add([]byte("a field"))
	f.Add(binary.AppendUvarint(nil, math.MaxUint64))
	f.Fuzz(func(t *testing.T, b []byte) {
		encoded := AppendField(nil, b)
		if c := (Cursor{Rest: encoded}); !bytes.Equal(c.Field(), b) || c.Err != nil || len(c.Rest) > 0 {
			t.Fatalf("the field changed: %v", c.Err)
		}
		if c := (Cursor{Rest: encoded[:len(encoded)-1]}); len(c.Field()) > 0 || c.Err == nil {
			t.Fatal("a field that was cut short was read")
		}
		for c := (Cursor{Rest: b}); len(c.Rest) > 0; {
			if field := c.Field(); len(field) >= len(b) {
				t.Fatal("a field is longer than its bytes")
			}
		}
	})
}
