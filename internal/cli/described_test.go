package cli

import (
	"os"
	"path/filepath"
	"testing"
)

// The description is in the invites, so the peers need no file of it.
func TestPeersRunADescription(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "momentum.method")
	source := "param beta\nstate x, v\nv' = beta * v + grad(x)\nx' = x - step * v'\n"
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	g := newPeerGroup(t, 2, madeUpText(200, 4, 12), "--l2", "0.1", "--method", path, "--param", "beta=0.3", "--step", "2")
	g.check(os.Remove(path))
	g.add(g.to(1))
	g.add(g.to(0))
	g.train("--l2", "0.1")
}
