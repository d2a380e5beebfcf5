package cli

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm/site"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/slowlink"
)

// The first release wrote the keys and invites in testdata/version1 for these tests, and they guard
// nothing else. They must work in every later release, so never write them again.

func TestPeersTrainWithInvitesOfVersion1(t *testing.T) {
	t.Parallel()
	g := newPeerGroup(t, 2, madeUpText(200, 5, 20))
	folder := filepath.Join(g.dir, "group")
	g.check(os.RemoveAll(folder))
	g.check(os.CopyFS(folder, os.DirFS("testdata/version1/peers")))
	g.add(g.to(1))
	g.add(g.to(0))
	g.train("--loss", "epsilon-insensitive", "--epsilon", "0.3", "-C", "10", "--standardize") // as the invites say
}

func TestSitesTrainWithKeysAndInvitesOfVersion1(t *testing.T) {
	t.Parallel()
	const stored = "testdata/version1/sites"
	dir := t.TempDir()
	address, err := slowlink.FreeAddress()
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, "job"), os.DirFS(stored))
	}
	if err != nil {
		t.Fatal(err)
	}
	all, ctx := errgroup.WithContext(testContext(t))
	for name, path := range map[string]string{"north": "../../examples/cancer.csv", "south": "../../examples/cancer-test.csv"} {
		all.Go(func() error {
			invite, err := site.ReadInvite(filepath.Join(stored, name+".invite"))
			if err != nil {
				return err
			}
			invite.Address = address // The port in the invite may be another program's by now.
			rows, err := data.Read(ctx, []string{path}, data.ReadOptions{Label: "diagnosis", Shares: 1})
			if err != nil {
				return err
			}
			member, err := laconic.NewMember(rows, laconic.Options{}, laconic.MemberOptions{MinRows: laconic.SiteMinRows, Fingerprint: true})
			if err == nil {
				_, err = member.Train(ctx, &site.Site{Invite: invite, State: dir})
			}
			return err
		})
	}
	var summary runSummary
	all.Go(func() (err error) {
		args := []string{"laconic", "coordinate", "--sites", "north,south", "--state", "job", "--label", "diagnosis", "--listen", address}
		summary, err = newProcess(dir, args...).run(ctx)
		return err
	})
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
	root, _ := filepath.Abs("../../examples")
	paths := []string{filepath.Join(root, "cancer.csv"), filepath.Join(root, "cancer-test.csv")}
	checkCertified(t, summary, trainPooled(t, dir, paths, "--label", "diagnosis", "--tol", "1e-10"))
}
