package laconic

import (
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"github.com/laconic-ml/laconic/data"
)

// workers returns the number of workers in this process, or 0 for one machine.
func (o Options) workers(rows *data.Dataset) (int, error) {
	files := max(1, len(rows.FileRows))
	switch {
	case o.Split == "files" && o.Workers == 0:
		return files, nil
	case o.Split == "files" && o.Workers > files:
		return 0, invalidf("--split files needs a file for each of the %d workers, and there are %d", o.Workers, files)
	case o.Split != "" && o.Workers == 0:
		return 0, invalidf("--split %s needs --workers", o.Split)
	case o.Workers == 0 && o.compresses():
		return 1, nil // one machine encodes no messages
	}
	return o.Workers, nil
}

func (o Options) compresses() bool {
	return o.Bits != 0 && o.Bits != 64 || o.Codec != "" && o.Codec != auto && o.Codec != "none"
}

// shards deals the rows to k workers, as Split says.
func (o Options) shards(rows *data.Dataset, k int) []*data.Dataset {
	n := rows.X.Rows
	owner := make([]int32, n)
	for i := range owner {
		owner[i] = int32(int64(i) * int64(k) / int64(n))
	}
	switch o.Split {
	case "contiguous":
	case "files":
		rest := owner
		for file, count := range rows.FileRows {
			for i := range rest[:count] {
				rest[i] = int32(file % k)
			}
			rest = rest[count:]
		}
	default:
		o.random().Shuffle(n, func(i, j int) { owner[i], owner[j] = owner[j], owner[i] })
	}
	return partition(rows, owner, k, o.threads())
}

func (o Options) random() *rand.Rand { return rand.New(rand.NewPCG(o.Seed, 0)) }

// partition copies each row to the part that owns it, keeping their order.
func partition(rows *data.Dataset, owner []int32, k, threads int) []*data.Dataset {
	if k == 1 {
		return []*data.Dataset{rows}
	}
	members := make([][]int, k)
	for i, part := range owner {
		members[part] = append(members[part], i)
	}
	parts := make([]*data.Dataset, k)
	inParallel(k, threads, func(part int) { parts[part] = rows.Select(members[part]) })
	return parts
}

// inParallel calls do for 0 to n-1, at most threads at a time.
func inParallel(n, threads int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(threads)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // nothing fails
}
