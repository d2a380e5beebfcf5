package job

import (
	"math/rand/v2"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// workers returns the number of workers in this process, or 0 for one machine.
func (s *Settings) workers(rows *data.Dataset) (int, error) {
	files := max(1, len(rows.FileRows))
	switch {
	case s.Split == "files" && s.Spec.Workers == 0:
		return files, nil
	case s.Split == "files" && s.Spec.Workers > files:
		return 0, Invalidf("--split files needs a file for each of the %d workers, and there are %d", s.Spec.Workers, files)
	case s.Split != "" && s.Spec.Workers == 0:
		return 0, Invalidf("--split %s needs --workers", s.Split)
	case s.Spec.Workers == 0 && s.compresses():
		return 1, nil // one machine encodes no messages
	}
	return s.Spec.Workers, nil
}

func (s *Settings) compresses() bool {
	bits, codec := s.Spec.Bits, s.Spec.Codec
	return (bits != 0 && bits != 64) || (codec != Auto && codec != "none")
}

// shards deals the rows to k workers, as Split says. One machine, with k = 0, gets one shard.
func (s *Settings) shards(rows *data.Dataset, k int) []*data.Dataset {
	if k <= 1 {
		return []*data.Dataset{rows}
	}
	n := rows.X.Rows
	owner := make([]int32, n)
	for i := range owner {
		owner[i] = int32(int64(i) * int64(k) / int64(n))
	}
	switch s.Split {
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
		s.random().Shuffle(n, func(i, j int) { owner[i], owner[j] = owner[j], owner[i] })
	}
	return partition(rows, owner, k, s.Threads)
}

func (s *Settings) random() *rand.Rand { return rand.New(rand.NewPCG(s.Spec.Seed, 0)) }

// partition copies each row to the part that owns it, keeping their order.
func partition(rows *data.Dataset, owner []int32, k, threads int) []*data.Dataset {
	members := make([][]int, k)
	for i, part := range owner {
		members[part] = append(members[part], i)
	}
	parts := make([]*data.Dataset, k)
	parallel.For(k, threads, func(part int) { parts[part] = rows.Select(members[part]) })
	return parts
}
