package laconic

import (
	"context"
	"errors"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
)

// SiteMinRows is the MinRows of a site's [MemberOptions].
const SiteMinRows = 5

// MemberOptions are the settings that belong to one process, whatever the others ask. Name is what
// others' messages call it. With MinRows it keeps the rules of a site, which docs/security.md states, and
// Study.Ledger names its record of earlier jobs. Fingerprint lets a leader check that the rows are those of its
// checkpoint. SameProblem refuses
// fellow MPI ranks that were given another problem.
type MemberOptions = job.MemberOptions

// Member is one process's part in a job that a [comm.Engine] runs. The options of the member that decides
// the job state the problem; of the others', only Threads, Checkpoint and Notice count.
type Member struct{ *job.Member }

// NewMember returns the member that holds these rows, read with ReadOptions.Shares set. A coordinator has
// nil rows.
func NewMember(rows *data.Dataset, options Options, own MemberOptions) (*Member, error) {
	s, err := options.translate()
	if err != nil {
		return nil, err
	}
	s.Spec.Graph = s.Spec.Graph || own.Peer
	if tune := own.Study.Tune; tune != nil {
		s.Spec.C = options.C // A search has no default penalty.
		err = tune.ValidateAmongSites(*s)
	} else {
		err = s.Validate()
	}
	if err != nil {
		return nil, err
	}
	member, err := job.NewMember(rows, s, own)
	if err != nil {
		return nil, err
	}
	return &Member{member}, nil
}

// Train runs the job on the engine. Its result and error are as for [Train].
func (m *Member) Train(ctx context.Context, engine comm.Engine) (*Result, error) {
	end, failure := engine.Run(ctx, m.Member)
	if end.Result == nil {
		return nil, failure
	}
	result, err := m.Result(end)
	return result, errors.Join(failure, err)
}

// Result returns the model that a job ended with. Its time runs from the agreement on the job.
func (m *Member) Result(end comm.Ending) (*Result, error) {
	r, report, err := m.Member.Result(end)
	if err != nil {
		return nil, err
	}
	result := newResult(r)
	result.Study = report
	return result, nil
}
