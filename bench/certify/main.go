// Command certify times one bisection for EF21's worst-case rate, to 1e-6, beside cvxpy with Clarabel. Both use one
// thread, and each time is the best of several.
//
//	go run ./bench/certify [-python PATH] [-repeats N]
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/certify/theory"
)

//go:embed peer.py
var peerScript string

type timing struct {
	Seconds, Rate float64
	Version       string
}

func main() {
	python := flag.String("python", "python3", "a Python with cvxpy and clarabel")
	repeats := flag.Int("repeats", 5, "runs of each")
	flag.Parse()
	log.SetFlags(0)
	runtime.GOMAXPROCS(1)

	fmt.Println("| Workers | cvxpy + Clarabel | laconic, same bisection | Ratio | laconic, default search | Ratio | Exact check | Rates differ by |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	var peer timing
	for _, c := range []struct {
		name  string
		mu, l []float64
	}{
		{"1", []float64{0.1}, []float64{1}},
		{"2", []float64{0.1, 0.1}, []float64{1, 1}},
		{"4", slices.Repeat([]float64{0.1}, 4), slices.Repeat([]float64{1}, 4)},
		{"2, unequal", []float64{0.1, 0.1}, []float64{1, 0.2}},
		{"4, unequal", []float64{0.05, 0.1, 0.2, 0.1}, []float64{1, 2, 0.5, 1.5}},
	} {
		tuning, _ := theory.Tune("ef21", theory.Constants{Mu: stat.Mean(c.mu, nil), L: stat.Mean(c.l, nil), Eps: 0.25})
		p := certify.Problem{Mu: c.mu, L: c.l, Eps: 0.25, Step: math.Round(1e6*tuning.Step) / 1e6}
		peer = timePeer(*python, p, *repeats)
		plain := timeLaconic(p, certify.Options{Tol: 1e-6, NoExact: true, Plain: true}, *repeats)
		quick := timeLaconic(p, certify.Options{Tol: 1e-6, NoExact: true}, *repeats)
		exact := timeLaconic(p, certify.Options{Tol: 1e-6}, *repeats)
		fmt.Printf("| %s | %.0f ms | %.1f ms | %.1f | %.1f ms | %.1f | %.1f ms | %.0e |\n", c.name, 1e3*peer.Seconds,
			1e3*plain.Seconds, peer.Seconds/plain.Seconds, 1e3*quick.Seconds, peer.Seconds/quick.Seconds,
			1e3*(exact.Seconds-quick.Seconds), math.Abs(peer.Rate-plain.Rate))
	}
	fmt.Printf("\ncvxpy %s. laconic's times include building the SDP and searching for a witness.\n", peer.Version)
}

func timeLaconic(p certify.Problem, options certify.Options, repeats int) timing {
	best := timing{Seconds: math.Inf(1)}
	for range repeats {
		start := time.Now()
		m, err := certify.Load("ef21")
		if err != nil {
			log.Fatal(err)
		}
		result, err := certify.Analyse(context.Background(), m, p, options)
		if err != nil {
			log.Fatal(err)
		}
		best = timing{Seconds: min(best.Seconds, time.Since(start).Seconds()), Rate: result.Rate}
	}
	return best
}

func timePeer(python string, p certify.Problem, repeats int) (t timing) {
	list := func(x []float64) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(x), "[]"), " ", ",") }
	cmd := exec.Command(python, "-c", peerScript, list(p.Mu), list(p.L), fmt.Sprint(p.Eps), fmt.Sprint(p.Step), fmt.Sprint(repeats))
	cmd.Env, cmd.Stderr = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"), os.Stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &t)
	}
	if err != nil {
		log.Fatalf("the peer needs a Python with cvxpy and clarabel (see -python): %v", err)
	}
	return t
}
