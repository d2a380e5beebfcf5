package comm

import "context"

// Engine takes one process through a job that several share: MPI ranks, sites or peers.
//
// It merges all members' offers, has one member decide the job and gives that to all. Each member with
// rows then serves as a worker while one leads, and the leader's result goes to everyone. To an engine,
// offers, jobs and results are only bytes.
type Engine interface {
	// Run returns when the job has ended. Cancelling the context of the leading process ends it early,
	// with the best result so far. An Ending may come with an error, if the leader had a result when the
	// group failed.
	Run(ctx context.Context, m Member) (Ending, error)
}

// Member is what an engine needs of a process. Its bytes come from other processes, and may be malformed.
type Member interface {
	// Offer describes this process's rows. It is nil in a process that has none and serves no requests.
	Offer() []byte
	// Merge combines two offers, or merged offers, of which a is from the lower ranks. It is associative,
	// and a may be nil.
	Merge(a, b []byte) ([]byte, error)
	// Decide turns the merged offers of so many workers into the job, the same in every process.
	Decide(merged []byte, size int) (job []byte, err error)
	// Worker returns this process's worker for the job. Later calls must be for the same job.
	Worker(job []byte, rank int) (Worker, error)
	// Lead runs the method over the group. It may be cancelled and called again, and then carries on
	// from its best model. If the group fails, it returns the error, with a result if it has one.
	Lead(ctx context.Context, job []byte, g Group) (result []byte, err error)
}

// Maskable is a [Member] that has a say in masking. The engines for sites and real peers mask every
// reply, so that nobody sees one worker's, unless the job cannot be masked or is asked not to be. Every
// member with rows must then consent.
type Maskable interface {
	// WhyUnmasked says what keeps a job's sums from being masked, or returns "".
	WhyUnmasked(job []byte) string
	// SetMasked is called before Worker and Lead. A masked worker must have all features.
	SetMasked(masked bool)
}

// Expectant is a [Member] that can tell how the result should end: with the model that the workers were last
// sent. An engine with slow links sends only the rest, to those that turn out to be right.
type Expectant interface {
	// ExpectedEnd returns those bytes, or nil if the member has none. It is called once Lead has returned.
	ExpectedEnd() []byte
}

// Roster lists the members with rows of a job, as one of them sees it.
type Roster struct {
	// Names are in the order of the ranks.
	Names []string
	// Code is the same at all members only if they hold each other's true signing keys.
	Code   string
	Masked bool
}

// Ending is what every process has when a job ends.
type Ending struct {
	Job, Result []byte
	// Traffic counts the whole job, from the offers to the result's delivery.
	Traffic Traffic
	// Leader is set in the process that led.
	Leader bool
}

// Wary is a [Group] whose workers are not trusted to say how large the job is. A member tells it before
// the first round.
type Wary interface {
	Expect(features int)
}
