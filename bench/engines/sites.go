//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laconic-ml/laconic/internal/slowlink"
)

// slowLink is each site's link in the comparison with L-BFGS.
var slowLink = slowlink.Link{Bandwidth: 10e6, RoundTrip: 50 * time.Millisecond}

const unmasked = "--unmasked"

func (b *bench) sites(ctx context.Context) error {
	names, err := b.deal(4)
	if err != nil {
		return err
	}
	fmt.Println("| Options | Method | Rounds | Seconds | MB reported | MB on the sockets | Sockets / reported |\n|---|---|--:|--:|--:|--:|--:|")
	var seconds []float64
	for _, options := range [][]string{nil, {unmasked}, {"--method", "lbfgs", "--bits", "64"}, {"--method", "lbfgs", "--bits", "64", unmasked}} {
		s, socket, err := b.trainSites(ctx, names, slowLink, options)
		if err != nil {
			return err
		}
		name := "defaults"
		if options != nil {
			name = "`" + strings.Join(options, " ") + "`"
		}
		fmt.Printf("| %s | %s | %d | %.2f | %.2f | %.2f | %.3f |\n", name, s.Method, s.Rounds, s.SolveSeconds,
			float64(s.Bytes)/1e6, float64(socket)/1e6, float64(socket)/float64(s.Bytes))
		seconds = append(seconds, s.SolveSeconds)
	}
	fmt.Printf("\nThe defaults are %.1f times as fast as unmasked L-BFGS, and %.1f times without their masks.\n", seconds[3]/seconds[0], seconds[3]/seconds[1])
	return nil
}

// masks measures what masking costs, on links as fast as loopback.
func (b *bench) masks(ctx context.Context) error {
	fmt.Println("| Sites | Masks | Method | Rounds | MB | CPU seconds, all processes |\n|--:|---|---|--:|--:|--:|")
	for _, sites := range []int{3, 10, 100} {
		names, err := b.deal(sites)
		if err != nil {
			return err
		}
		for i, options := range [][]string{nil, {unmasked}} {
			s, _, err := b.trainSites(ctx, names, slowlink.Link{}, options)
			if err != nil {
				return err
			}
			fmt.Printf("| %d | %s | %s | %d | %.3g | %.1f |\n", sites, []string{"yes", "no"}[i], s.Method, s.Rounds, float64(s.Bytes)/1e6, s.cpuSeconds)
		}
	}
	return nil
}

// deal writes the lines of the data to the files of so many sites in turn, and returns the sites' names.
func (b *bench) deal(sites int) (names []string, err error) {
	in, err := os.Open(b.data)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var outs []*bufio.Writer
	for k := range sites {
		names = append(names, fmt.Sprint("s", k))
		file, err := os.Create(filepath.Join(b.scratch, names[k]+".svm"))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		outs = append(outs, bufio.NewWriter(file))
	}
	lines := bufio.NewReader(in)
	for i := 0; err == nil; i++ {
		var line []byte
		line, err = lines.ReadBytes('\n')
		_, _ = outs[i%len(outs)].Write(line) // Flush reports it
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	for _, out := range outs {
		err = errors.Join(err, out.Flush())
	}
	return names, err
}

// trainSites returns the summary of the slowest site, whose time runs from receiving the job to receiving
// the model, with the CPU time of all processes, and the bytes that crossed all links.
func (b *bench) trainSites(ctx context.Context, names []string, link slowlink.Link, options []string) (slowest summary, socket int64, err error) {
	state, err := os.MkdirTemp(b.scratch, "state")
	if err != nil {
		return slowest, 0, err
	}
	listen, err := slowlink.FreeAddress()
	if err != nil {
		return slowest, 0, err
	}
	proxy, err := slowlink.Start(listen, link)
	if err != nil {
		return slowest, 0, err
	}
	defer proxy.Close()
	group, ctx := errgroup.WithContext(ctx)
	var coordinator summary
	group.Go(func() (err error) {
		coordinator, err = execute(ctx, slices.Concat([]string{
			b.laconic, "coordinate", "--sites", strings.Join(names, ","), "--state", state, "--listen", listen, "--advertise", proxy.Addr(),
		}, b.options, options)...)
		return err
	})
	threads := strconv.Itoa(max(1, runtime.NumCPU()/len(names))) // The sites share this machine.
	summaries := make([]summary, len(names))
	for k, name := range names {
		invite := filepath.Join(state, name+".invite")
		for _, err := os.Stat(invite); err != nil && ctx.Err() == nil; _, err = os.Stat(invite) {
			time.Sleep(10 * time.Millisecond)
		}
		group.Go(func() (err error) {
			args := []string{b.laconic, "join", invite, filepath.Join(b.scratch, name+".svm"), "--threads", threads, "-o", filepath.Join(state, name+".model")}
			if slices.Contains(options, unmasked) {
				args = append(args, unmasked)
			}
			summaries[k], err = execute(ctx, args...)
			return err
		})
	}
	err = group.Wait()
	cpuSeconds := coordinator.cpuSeconds
	for _, s := range summaries {
		cpuSeconds += s.cpuSeconds
		if s.SolveSeconds > slowest.SolveSeconds {
			slowest = s
		}
	}
	slowest.cpuSeconds = cpuSeconds
	return slowest, proxy.Bytes(), err
}
