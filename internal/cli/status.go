package cli

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/internal/cell"
)

const redrawEvery = 200 * time.Millisecond

// A statusLine is the live line on standard error. It appears only on a terminal, and only once the
// work has lasted a moment. Goroutines can share it.
type statusLine struct {
	mu    sync.Mutex
	start time.Time
	timer *time.Timer // nil without a terminal, and once closed
	text  string
	shown int // the width of what is on the screen
}

// newStatusLine starts a status line, which the caller must close.
func newStatusLine() *statusLine {
	s := &statusLine{start: time.Now()}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer = time.AfterFunc(redrawEvery, s.draw)
	}
	return s
}

// setf says what is going on now.
func (s *statusLine) setf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.text = fmt.Sprintf(format, args...)
	}
}

// progress shows a round of training.
func (s *statusLine) progress(p laconic.Progress) {
	text := fmt.Sprintf("%s, round %d", p.Method, p.Round)
	if !math.IsNaN(p.Objective) {
		text += fmt.Sprintf(", objective %.7g", p.Objective)
	}
	if !math.IsInf(p.Gap, 0) {
		text += fmt.Sprintf(", gap %.1e", p.Gap)
	} else if !math.IsInf(p.Estimate, 0) {
		text += fmt.Sprintf(", gap about %.1e", p.Estimate)
	}
	if p.Bytes > 0 {
		text += ", " + humanize.Bytes(uint64(p.Bytes))
	}
	s.setf("%s", text)
}

// notef prints a lasting line above the status line.
func (s *statusLine) notef(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.show("")
	fmt.Fprintf(os.Stderr, "laconic: "+format+"\n", args...)
}

// close removes the line for good.
func (s *statusLine) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
		s.show("")
	}
}

func (s *statusLine) draw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		return
	}
	line := []rune(fmt.Sprintf("%v  %s", time.Since(s.start).Round(time.Second), cell.Printable(s.text)))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	s.show(string(line))
	s.timer.Reset(redrawEvery)
}

// show overwrites the line with spaces, not escape codes, which some consoles lack.
func (s *statusLine) show(line string) {
	if s.shown > 0 || line != "" {
		fmt.Fprint(os.Stderr, "\r", strings.Repeat(" ", s.shown), "\r", line)
	}
	s.shown = len([]rune(line))
}
