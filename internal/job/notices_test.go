package job

import (
	"fmt"
	"slices"
	"testing"
)

func TestNoticesAreShownOnceAndBounded(t *testing.T) {
	const size = 100
	var all notices
	for rank := range size {
		own := []string{"common", "common", fmt.Sprint("own ", rank)}
		if rank < 2 {
			own = append(own, "some")
		}
		all = all.merge(noticesOf(fmt.Sprint("rank ", rank), own))
	}
	var shown []string
	all.tell(size, func(notice string) { shown = append(shown, notice) })
	want := []string{"common", "rank 0: own 0", "rank 0 and 1 more: some"}
	if len(shown) != maxNotices+1 || !slices.Equal(shown[:3], want) || all.More != size-(maxNotices-2) {
		t.Errorf("shown: %q", shown)
	}
}
