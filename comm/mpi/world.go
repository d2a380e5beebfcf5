// Package mpi is the engine for clusters. It loads Open MPI or MPICH at run time, without cgo.
//
// Every rank is a worker, and rank 0 also leads. A request is one broadcast. Replies are cut into a slice
// for each rank, exchanged all to all and added where they land, and rank 0 gathers the sums. So what a
// rank sends, receives and holds is about one model, however many ranks there are.
package mpi

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"runtime"
	"slices"
	"time"
)

// library is the little of MPI that the engine needs. Every buffer has at least one byte.
type library interface {
	name() string
	// place names this process's host and the cores that it may use.
	place() string
	start() (rank, size int, err error)
	// broadcast is from rank 0. It is idle if some rank may be long in coming.
	broadcast(buffer []byte, idle bool) error
	allToAll(send, receive []byte, each int) error
	allToAllV(send, receive *parcel) error
	abort(code int)
	finish() error
}

// parcel is one side of MPI_Alltoallv.
type parcel struct {
	bytes          []byte
	counts, starts []int32
}

// World is this process's place among the ranks.
type World struct {
	Rank, Size int
	// Threads is this rank's share of the cores that it may run on.
	Threads int
	// Seed keys the codecs. Rank 0's holds for all.
	Seed uint64

	lib library
	// piece is the most bytes in one call, since MPI counts in 32 bits.
	piece int
	// sent counts the bytes that this rank has put on links, a broadcast's once for each receiver.
	sent int64
}

// Open starts MPI, which a process can do once. The caller must end with [World.Close] or [World.Abort].
func Open(launcher Launcher) (*World, error) {
	if launcher.libraries == nil {
		return nil, fmt.Errorf("%s started %d tasks without MPI, and each would train alone on all the rows: use srun --mpi=pmix", launcher.Name, launcher.Size)
	}
	lib, err := load(launcher.files())
	if err != nil {
		return nil, err
	}
	w := &World{lib: lib, piece: 1 << 30}
	if w.Rank, w.Size, err = lib.start(); err != nil {
		return nil, err
	}
	if err := launcher.check(lib.name(), w.Rank, w.Size); err != nil {
		return nil, err
	}
	return w, w.shareCores()
}

// shareCores divides the cores among the ranks that may run on the same ones.
func (w *World) shareCores() error {
	hash := fnv.New64a()
	hash.Write([]byte(w.lib.place()))
	own := hash.Sum(nil)
	places := make([]byte, len(own)*w.Size)
	if err := w.lib.allToAll(slices.Repeat(own, w.Size), places, len(own)); err != nil {
		return err
	}
	neighbours := 0
	for place := range slices.Chunk(places, len(own)) {
		if slices.Equal(place, own) {
			neighbours++
		}
	}
	w.Threads = max(1, min(runtime.GOMAXPROCS(0), runtime.NumCPU()/neighbours))
	return nil
}

// Library names the MPI library and its version.
func (w *World) Library() string { return w.lib.name() }

// Follow returns on the other ranks once rank 0 has called it.
func (w *World) Follow() error { return w.lib.broadcast(make([]byte, 1), true) }

// Close ends MPI, once rank 0 has called it too. MPI does not promise that a process goes on after
// that, so write every output first and exit next. All ranks must call it, and only after success: it
// would wait for ever for a rank that is still in a round.
func (w *World) Close() error {
	// The other ranks sleep here while rank 0 writes, whereas MPI_Finalize may spin or return at once.
	if err := w.Follow(); err != nil {
		return err
	}
	return w.lib.finish()
}

// Abort ends every rank with an exit code, and does not return. The caller has printed why.
func (w *World) Abort(code int) {
	// Launchers drop the output that they have not yet forwarded.
	time.Sleep(100 * time.Millisecond)
	w.lib.abort(code)
	// MPICH 5 only asks its launcher to end the job, and returns.
	time.Sleep(time.Second)
	os.Exit(code)
}

// inline is the size of a broadcast's first call, which holds its length and all of a short one.
const inline = 256

// broadcast returns rank 0's bytes on every rank.
func (w *World) broadcast(b []byte) ([]byte, error) {
	head := make([]byte, inline)
	binary.LittleEndian.PutUint64(head, uint64(len(b)))
	copy(head[8:], b)
	if err := w.lib.broadcast(head, true); err != nil {
		return nil, err
	}
	if w.Rank == 0 {
		w.sent += int64(w.Size-1) * int64(max(inline, 8+len(b)))
	} else {
		b = make([]byte, binary.LittleEndian.Uint64(head))
		copy(b, head[8:])
	}
	for piece := range slices.Chunk(b[min(len(b), inline-8):], w.piece) {
		if err := w.lib.broadcast(piece, false); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// exchange sends parts[r] to each rank r, and returns what each has sent to this one.
func (w *World) exchange(parts [][]byte) ([][]byte, error) {
	// With its length, each is told the sender's longest, so that all agree on the number of calls.
	const each = 16
	longest := len(slices.MaxFunc(parts, func(a, b []byte) int { return len(a) - len(b) }))
	lengths, told := make([]byte, 0, each*w.Size), make([]byte, each*w.Size)
	for r, part := range parts {
		lengths = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(lengths, uint64(len(part))), uint64(longest))
		if r != w.Rank {
			w.sent += int64(each + len(part))
		}
	}
	if err := w.lib.allToAll(lengths, told, each); err != nil {
		return nil, err
	}
	received := make([][]byte, w.Size)
	for r := range received {
		received[r] = make([]byte, binary.LittleEndian.Uint64(told[each*r:]))
		longest = max(longest, int(binary.LittleEndian.Uint64(told[each*r+8:])))
	}
	step := max(1, w.piece/w.Size)
	for from := 0; from < longest; from += step {
		cut := func(part []byte) []byte { return part[min(from, len(part)):min(from+step, len(part))] }
		out, in := newParcel(parts, cut), newParcel(received, cut)
		for r, part := range parts {
			copy(out.bytes[out.starts[r]:], cut(part))
		}
		if err := w.lib.allToAllV(out, in); err != nil {
			return nil, err
		}
		for r, part := range received {
			copy(cut(part), in.bytes[in.starts[r]:])
		}
	}
	return received, nil
}

// newParcel makes room for a cut of each part.
func newParcel(parts [][]byte, cut func([]byte) []byte) *parcel {
	p, size := new(parcel), 0
	for _, part := range parts {
		p.starts, p.counts = append(p.starts, int32(size)), append(p.counts, int32(len(cut(part))))
		size += len(cut(part))
	}
	p.bytes = make([]byte, size+1)
	return p
}

// sendTo is an exchange in which this rank sends to one rank, or to none if that is negative.
func (w *World) sendTo(rank int, b []byte) ([][]byte, error) {
	parts := make([][]byte, w.Size)
	if rank >= 0 {
		parts[rank] = b
	}
	return w.exchange(parts)
}
