package site

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
)

// mistaken is a member that expects the wrong model.
type mistaken struct{ *laconic.Member }

func (m mistaken) ExpectedEnd() []byte {
	end := m.Member.ExpectedEnd()
	end[len(end)-1]++
	return end
}

func TestSitesAreNotSentTheModelThatTheyHold(t *testing.T) {
	const features = 2000
	random := rand.New(rand.NewPCG(5, 6))
	var rows []*data.Dataset
	for range 3 {
		var text bytes.Buffer
		for range 500 {
			fmt.Fprint(&text, random.IntN(2))
			for j := 1 + random.IntN(50); j <= features; j += 1 + random.IntN(50) {
				fmt.Fprintf(&text, " %d:0.1", j)
			}
			fmt.Fprintln(&text)
		}
		path := filepath.Join(t.TempDir(), "rows.svm")
		if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, must(data.Read(t.Context(), []string{path}, data.ReadOptions{Shares: 1})))
	}
	w := newWorld(t, 3, 1, faults{}, func(process int) comm.Member {
		if process == hub {
			return must(laconic.NewMember(nil, laconic.Options{Threads: 1}, laconic.MemberOptions{}))
		}
		m := must(laconic.NewMember(rows[process], laconic.Options{Threads: 1}, laconic.MemberOptions{MinRows: 5}))
		if process == 2 {
			return mistaken{m}
		}
		return m
	})
	r := &recording{t: t, connections: map[[3]uint64]*recorded{}}
	w.tamper = r.record
	if err := w.run(t.Context()); err != nil || len(w.kept) != 4 {
		t.Fatal(err, w.failed)
	}
	for site, want := range []int{0, 0, 1} {
		if !bytes.Equal(w.kept[site].Result, w.kept[hub].Result) {
			t.Errorf("site %d has another result than the coordinator", site)
		}
		if asked := len(r.bodies(site, kindLacking)); asked != want {
			t.Errorf("site %d asked for the whole model %d times, not %d", site, asked, want)
		}
	}
}
