package site

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/keyfile"
)

// A Call announces one job of a study. The coordinator opens every connection with it, so a site knows
// the job before it reads its rows or sends anything.
type Call struct {
	// Number, Sites, Terms and Purpose are those of the [Coordinator] and its [Config].
	Number  int             `json:"number,omitempty"`
	Sites   []string        `json:"sites"`
	Terms   json.RawMessage `json:"terms,omitempty"`
	Purpose json.RawMessage `json:"purpose,omitempty"`
	// Unmasked says that the coordinator asks for sums without masks.
	Unmasked bool `json:"unmasked,omitempty"`
}

func decodeCall(b []byte) (c Call, err error) {
	if json.Unmarshal(b, &c) != nil || c.Number < 0 || keyfile.CheckNames(c.Sites) != nil {
		return c, fmt.Errorf("%w: the call to a job cannot be read", comm.ErrMalformed)
	}
	return c, nil
}

// A Refusal is a site's reason to stay out of a job. The coordinator is told it word for word. Any other
// error in taking up a job may quote the site's rows, and stays at the site.
type Refusal string

func (r Refusal) Error() string { return "refusing the job: " + string(r) }

// ErrSilent is wrapped by the error of a site whose coordinator has been silent past the deadline.
var ErrSilent = errors.New("gave up after waiting")

// ErrCannotJoin matches the errors after which no later job would fare better, such as a wrong server's.
var ErrCannotJoin = errors.New("the site cannot join")

type lasting struct{ error }

func (lasting) Is(target error) bool { return target == ErrCannotJoin }
func (l lasting) Unwrap() error      { return l.error }

// DefaultMinSites is the fewest sites among which none can work out another's sums from the totals.
const DefaultMinSites = 3

// checkCompany refuses a job of fewer than least sites.
func checkCompany(sites, least int) error {
	if sites >= least {
		return nil
	}
	return Refusal(fmt.Sprintf("this site takes part only with %d sites in all, and the job has %d: add sites, or lower --min-sites at each", least, sites))
}
