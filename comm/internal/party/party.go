// Package party holds what sites and peers do alike before they send any sum: consent to a job that is
// not masked, and the checking of the others' keys.
package party

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/mask"
)

// Masked tells the member that leads whether a job is masked, and reports it. The job is masked unless it
// cannot be, or is asked not to be.
func Masked(m comm.Member, job []byte, askUnmasked bool) bool {
	maskable, ok := m.(comm.Maskable)
	if !ok {
		return !askUnmasked
	}
	masked := !askUnmasked && maskable.WhyUnmasked(job) == ""
	maskable.SetMasked(masked)
	return masked
}

// Party is one member with rows.
type Party struct {
	Keys *mask.Keyring
	// Unmasked is its consent to send sums without masks.
	Unmasked bool
	// Notice, if set, is told each new roster's code.
	Notice func(string)
	// Approve, if set, is shown each epoch's roster, and may refuse it.
	Approve func(comm.Roster) error
	// Leaving, if set, is told the kind and the size of each message that a peer adds its own part to.
	Leaving func(kind string, bytes int)

	shown string
}

// Accept refuses a job that is not masked, unless the member consents. It must come before the member's
// worker is made.
func (p *Party) Accept(m comm.Member, job []byte, masked bool) error {
	why := ""
	if maskable, ok := m.(comm.Maskable); ok {
		maskable.SetMasked(masked)
		why = maskable.WhyUnmasked(job)
	}
	if masked || p.Unmasked {
		return nil
	}
	return fmt.Errorf("refusing to send sums without masks, which would show this member's own (%s): "+
		"change the job, or consent with --unmasked at every member that has rows", cmp.Or(why, "the job asks for none"))
}

// Agree checks the roster of a new epoch, and returns the member's masks, or nil if the job has none.
// The terms are all that the member has been told which bears on its replies, such as the job. Masks cancel
// only if all members have the same.
func (p *Party) Agree(roster []byte, rank int, terms []byte, masked bool) (*mask.Masks, error) {
	masks, cards, err := p.Keys.Agree(roster, rank, terms)
	if err != nil {
		return nil, err
	}
	shown := comm.Roster{Code: p.Keys.Code(cards), Masked: masked}
	var newcomers []string
	for _, c := range cards {
		if shown.Names = append(shown.Names, c.Name); c.New {
			newcomers = append(newcomers, c.Name)
		}
	}
	// This comes before any refusal, since the keys stay pinned and will not be new next time.
	if newcomers != nil && p.Notice != nil {
		p.Notice("the key of " + listSome(newcomers) + " is new here, and is now pinned")
	}
	if p.Approve != nil {
		if err := p.Approve(shown); err != nil {
			return nil, err
		}
	}
	if text := describe(shown); text != p.shown && p.Notice != nil {
		p.shown = text
		p.Notice(text)
	}
	if !masked {
		return nil, nil
	}
	return masks, nil
}

// maxNamed is how many members a notice names.
const maxNamed = 12

func listSome(names []string) string {
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
}

func describe(r comm.Roster) string {
	names := listSome(r.Names)
	switch {
	case !r.Masked:
		return fmt.Sprintf("sums are not masked; the roster of %s has the code %s", names, r.Code)
	case len(r.Names) == 1:
		return fmt.Sprintf("%s is the only member, so the totals are its own sums", names)
	}
	return fmt.Sprintf("sums are masked among %s; compare the roster code %s with them by telephone", names, r.Code)
}

// Public returns what the others may be told of an error from Agree, which may name this member's files.
func Public(err error) string {
	if changed, ok := errors.AsType[*mask.ChangedKeyError](err); ok {
		return "it refuses the signing key of " + changed.Name + ", which is not the one that it has pinned"
	}
	if _, ok := errors.AsType[*mask.StoreError](err); ok {
		return "it cannot store the others' keys, and its own output says why"
	}
	return err.Error()
}
