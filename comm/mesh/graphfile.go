package mesh

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxGraphBytes = 256 << 20

var graphColumns = [3]string{"round", "from", "to"}

func readGraphFile(path string, peers int) (*Graph, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("graph %q is not ring, random:D or an existing CSV file of round,from,to", path)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	g, err := readGraph(f, peers)
	if err != nil {
		return nil, &FileError{path, err}
	}
	return g, nil
}

// FileError is a fault in a graph's file.
type FileError struct {
	Path string
	Err  error
}

func (e *FileError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// readGraph reads a CSV file with a row "round,from,to" for each link, under an optional header that
// gives the order of the columns. The rounds from the first to the last are repeated for ever. Peers
// count from 0, or from 1 if the file names no peer 0 and names the peer numbered peers.
func readGraph(r io.Reader, peers int) (*Graph, error) {
	limited := &io.LimitedReader{R: r, N: maxGraphBytes}
	rows := csv.NewReader(transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	rows.Comment, rows.FieldsPerRecord, rows.TrimLeadingSpace, rows.ReuseRecord = '#', -1, true, true
	order := [3]int{0, 1, 2}
	var links []Link
	for first := true; ; {
		row, err := rows.Read()
		if limited.N == 0 || len(links) > maxLinks {
			return nil, fmt.Errorf("a graph can have at most %d links and %d MiB", maxLinks, maxGraphBytes>>20)
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if strings.TrimSpace(strings.Join(row, "")) == "" {
			continue
		}
		isHeader := first && readGraphHeader(row, &order)
		if first = false; isHeader {
			continue
		}
		link, err := readLink(row, order, peers)
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		links = append(links, link)
	}
	return graphFromRows(links, peers)
}

// readGraphHeader reports whether the row names the three columns, and if so stores their positions.
func readGraphHeader(row []string, order *[3]int) bool {
	var found [3]int
	for k, name := range graphColumns {
		found[k] = slices.IndexFunc(row, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) })
		if found[k] < 0 {
			return false
		}
	}
	*order = found
	return true
}

func readLink(row []string, order [3]int, peers int) (Link, error) {
	if slices.ContainsFunc(row, func(cell string) bool { return strings.Contains(cell, "\r") }) {
		return Link{}, errors.New("lines end with a carriage return alone: save the file with LF or CRLF")
	}
	if len(row) <= slices.Max(order[:]) {
		return Link{}, fmt.Errorf("found %.40q: write round,from,to, separated by commas", strings.Join(row, ","))
	}
	var v [3]int
	for k, name := range graphColumns {
		cell := strings.TrimSpace(row[order[k]])
		n, err := strconv.ParseFloat(cell, 64)
		if err != nil || n != math.Trunc(n) || n < 0 || n > math.MaxInt32 {
			return Link{}, fmt.Errorf("%s is %.40q: write round,from,to as whole numbers from 0 up", name, cell)
		}
		if v[k] = int(n); k > 0 && v[k] > peers {
			return Link{}, fmt.Errorf("there is no peer %d among %d workers", v[k], peers)
		}
	}
	return Link{v[0], v[1], v[2]}, nil
}

// graphFromRows makes rounds and peers count from 0.
func graphFromRows(links []Link, peers int) (*Graph, error) {
	if len(links) == 0 {
		return nil, errors.New("no links: write a row round,from,to for each")
	}
	first, last, lowest, highest := links[0].Round, 0, peers, 0
	for _, l := range links {
		first, last = min(first, l.Round), max(last, l.Round)
		lowest, highest = min(lowest, l.From, l.To), max(highest, l.From, l.To)
	}
	if last-first >= maxPeriod {
		return nil, fmt.Errorf("rounds %d to %d: a graph must repeat within %d rounds", first, last, maxPeriod)
	}
	base := 0
	if highest == peers {
		if base = 1; lowest == 0 {
			return nil, fmt.Errorf("peers 0 to %d are named, which is one more than the %d workers", peers, peers)
		}
	}
	for i, l := range links {
		links[i] = Link{l.Round - first, l.From - base, l.To - base}
	}
	g := NewGraph(peers, last-first+1, links)
	if cut := g.missing(); cut != nil {
		cut.Name = func(p int) string { return "peer " + strconv.Itoa(p+base) }
		return nil, fmt.Errorf("the graph is not strongly connected: %w", cut)
	}
	g.window = g.shortestWindow()
	return g, nil
}
