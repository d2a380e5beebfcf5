package job

import (
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/internal/cell"
)

// maxNotices is the most different notices that members pass on: a screenful, however many ranks there are.
const maxNotices = 30

// notices gathers what reading has told the members, so that each notice is shown once.
type notices struct {
	List []sharedNotice `json:"list,omitempty"`
	// More counts those that the list had no room for.
	More int `json:"more,omitempty"`
}

// A sharedNotice is one that some members had, of which First is one.
type sharedNotice struct {
	Text    string `json:"text"`
	First   string `json:"first"`
	Members int    `json:"members"`
}

// noticesOf returns those of one member.
func noticesOf(name string, texts []string) (n notices) {
	for _, text := range texts {
		if n.find(text) < 0 {
			n.add(sharedNotice{text, name, 1})
		}
	}
	return n
}

func (n *notices) find(text string) int {
	return slices.IndexFunc(n.List, func(s sharedNotice) bool { return s.Text == text })
}

func (n *notices) add(s sharedNotice) {
	switch at := n.find(s.Text); {
	case at >= 0:
		n.List[at].Members += s.Members
	case len(n.List) < maxNotices:
		n.List = append(n.List, s)
	default:
		n.More += s.Members
	}
}

func (n *notices) merge(other notices) notices {
	merged := notices{slices.Clone(n.List), n.More + other.More}
	for _, s := range other.List {
		merged.add(s)
	}
	return merged
}

// tell shows the notices of a job with this many members. Any that not all of them had says whose it is.
func (n *notices) tell(size int, notice func(string)) {
	for _, s := range n.List {
		switch {
		case s.Members >= size:
			notice(cell.Printable(s.Text))
		case s.Members == 1:
			notice(cell.Printable(s.First + ": " + s.Text))
		default:
			notice(cell.Printable(fmt.Sprintf("%s and %d more: %s", s.First, s.Members-1, s.Text)))
		}
	}
	if n.More > 0 {
		notice(fmt.Sprintf("further notices about the rows are not shown: %d in all", n.More))
	}
}
