package data

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestFilesThatCountFromZeroAndFromOneGetANotice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The shapes give sparse blocks, dense ones, and dense ones with a mask.
	for _, c := range []struct {
		columns int
		density float64
	}{{30, 0.2}, {5, 1}, {200, 0.5}} {
		file := func(origin int) string {
			var text []byte
			for row := range 100 {
				text = fmt.Append(text, row%2)
				for j := range c.columns {
					if random.Float64() < c.density {
						text = fmt.Appendf(text, " %d:%d", origin+j, 1+random.IntN(9))
					}
				}
				text = append(text, '\n')
			}
			return writeFile(t, "rows", text)
		}
		for _, origins := range [][2]int{{0, 0}, {0, 1}, {1, 0}, {1, 1}} {
			noticed := false
			mustRead(t, ReadOptions{Notice: func(string) { noticed = true }}, file(origins[0]), writeFile(t, "empty", ""), file(origins[1]))
			if noticed != (origins[0] != origins[1]) {
				t.Errorf("%+v, counting from %v: the notice is %v", c, origins, noticed)
			}
		}
	}
}
