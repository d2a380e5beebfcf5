package job

import (
	"context"
	"slices"
	"sync"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/study"
)

// studySite is the part of a member that keeps the rules of package study.
type studySite struct {
	policy study.Policy
	offer  *study.Offer
	ledger *study.Ledger
	sketch study.Sketch

	// mu lets an engine serve on one goroutine, and gossip or ask for the features on another.
	mu sync.Mutex
	// site is that of the job in hand.
	site *study.Site
	rank int
}

// joinStudy checks the member's rows against its rules and earlier jobs, and makes its offer.
func (m *Member) joinStudy(name string) (err error) {
	own := &m.own.Study
	s := &studySite{policy: study.Policy{Least: m.own.MinRows, RevealClasses: m.own.RevealLoneRows, Withheld: own.Withheld, Limited: own.Limited}}
	if s.offer, err = study.NewOffer(name, m.rows, s.policy, m.settings.Notice); err != nil {
		return err
	}
	if own.Ledger != "" {
		if s.ledger, err = study.OpenLedger(own.Ledger); err != nil {
			return err
		}
		s.sketch = study.NewSketch(m.rows)
		if err := s.ledger.Check(s.sketch, s.policy.Least); err != nil {
			return err
		}
	}
	m.site, m.print = s, fingerprintOf(m.rows, m.settings.Threads)
	m.offer, err = siteOffer{s.offer, s.ledger.Key(m.print.Set, m.print.List)}.encode()
	return err
}

// Names returns all that the member names to the others, or nil if it keeps no rules.
func (m *Member) Names() *study.Offer {
	if m.site == nil {
		return nil
	}
	return m.site.offer
}

// studyWorker returns the site for a job. The member is locked.
func (m *Member) studyWorker(encoded []byte, t terms, rank int) (comm.Worker, error) {
	s := m.site
	if s == nil || t.Draft == nil {
		return nil, errAgreement
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.site != nil && slices.Equal(encoded, m.job) && rank == s.rank {
		return s, nil
	}
	host := study.Host{Seed: s.ledger.Key(m.print.List, t.Spec.Seed), Asked: m.own.Study.Asked, Notice: m.settings.notice}
	host.OwnFeatures, host.Sparse = !m.allFeatures(), s.offer.Sparse()
	if host.Asked == nil {
		host.Asked = func(string) {}
	}
	start := m.start
	host.Commit = func() error {
		if s.ledger == nil {
			return nil
		}
		return s.ledger.Add(s.sketch)
	}
	host.NewTrainer = func(rows *data.Dataset, spec *round.Spec, options round.WorkerOptions, whole bool) (study.Trainer, error) {
		final := terms{Schema: rows.Schema, Spec: spec}
		if err := final.check(); err != nil {
			return nil, err
		}
		// What was agreed, and perhaps consented to, is the method and its codec.
		if spec.Method != t.Spec.Method || spec.Codec != t.Spec.Codec || spec.Workers != t.Spec.Workers {
			return nil, errAgreement
		}
		return m.newWorker(&job{m.settings, spec, rows.Schema, start}, rows, rank, options, whole), nil
	}
	var err error
	s.site, err = study.NewSite(m.rows, s.policy, t.Draft, t.Schema, rank, m.masked, host)
	m.job, s.rank = encoded, rank
	return s, err
}

func (s *studySite) Features() (total int, own []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.site.Features()
}

func (s *studySite) Serve(ctx context.Context, request comm.Message) (comm.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.site.Serve(ctx, request)
}

// Peer implements [comm.Gossiper].
func (s *studySite) Peer() comm.Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.site.Peer()
}
