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

var siteNames = []string{"a", "b", "c", "d"}

func (b *bench) sites(ctx context.Context) error {
	if err := b.deal(); err != nil {
		return err
	}
	fmt.Println("| Options | Method | Rounds | Seconds | MB reported | MB on the sockets | Sockets / reported |\n|---|---|--:|--:|--:|--:|--:|")
	var seconds []float64
	for _, options := range [][]string{nil, {"--method", "lbfgs", "--bits", "64"}} {
		s, socket, err := b.trainSites(ctx, options)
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
	fmt.Printf("\nThe defaults are %.1f times as fast.\n", seconds[1]/seconds[0])
	return nil
}

// deal writes the lines of the data to the sites' files in turn.
func (b *bench) deal() error {
	in, err := os.Open(b.data)
	if err != nil {
		return err
	}
	defer in.Close()
	var outs []*bufio.Writer
	for _, name := range siteNames {
		file, err := os.Create(filepath.Join(b.scratch, name+".svm"))
		if err != nil {
			return err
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
	return err
}

// trainSites returns the summary of the slowest site, whose time runs from receiving the job to receiving
// the model, and the bytes that crossed all links.
func (b *bench) trainSites(ctx context.Context, options []string) (slowest summary, socket int64, err error) {
	state, err := os.MkdirTemp(b.scratch, "state")
	if err != nil {
		return slowest, 0, err
	}
	listen, err := slowlink.FreeAddress()
	if err != nil {
		return slowest, 0, err
	}
	proxy, err := slowlink.Start(listen, slowlink.Link{Bandwidth: 10e6, RoundTrip: 50 * time.Millisecond})
	if err != nil {
		return slowest, 0, err
	}
	defer proxy.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := execute(ctx, slices.Concat([]string{
			b.laconic, "coordinate", "--sites", strings.Join(siteNames, ","), "--state", state, "--listen", listen, "--advertise", proxy.Addr(),
		}, b.options, options)...)
		return err
	})
	threads := strconv.Itoa(max(1, runtime.NumCPU()/len(siteNames))) // The sites share this machine.
	summaries := make([]summary, len(siteNames))
	for k, name := range siteNames {
		invite := filepath.Join(state, name+".invite")
		for _, err := os.Stat(invite); err != nil && ctx.Err() == nil; _, err = os.Stat(invite) {
			time.Sleep(10 * time.Millisecond)
		}
		group.Go(func() (err error) {
			summaries[k], err = execute(ctx, b.laconic, "join", invite, filepath.Join(b.scratch, name+".svm"),
				"--threads", threads, "-o", filepath.Join(state, name+".model"))
			return err
		})
	}
	err = group.Wait()
	for _, s := range summaries {
		if s.SolveSeconds > slowest.SolveSeconds {
			slowest = s
		}
	}
	return slowest, proxy.Bytes(), err
}
