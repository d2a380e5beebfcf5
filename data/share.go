package data

import (
	"cmp"
	"fmt"
	"os"
	"slices"
)

// shareOut returns the span of each file that belongs to the options' share. Files that cannot be cut
// go whole, the largest first, to the share that has least. The others are then laid end to end and
// cut so as to even the shares out.
func shareOut(paths []string, options *ReadOptions) ([]span, error) {
	if options.Share < 0 || options.Share >= max(options.Shares, 1) {
		return nil, fmt.Errorf("there is no share %d of %d", options.Share, options.Shares)
	}
	if options.Shares <= 1 {
		return slices.Repeat([]span{wholeFile}, len(paths)), nil
	}
	sizes := make([]int64, len(paths))
	var whole, cut []int
	for i, path := range paths {
		if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
			return nil, &Error{File: displayName(path), Message: "only regular files can be shared out among workers"}
		}
		in, err := open(path, options.Encoding)
		if err != nil {
			return nil, err
		}
		var h *heading
		if in.plain {
			h, err = in.tableHeading(options)
		}
		if in.close(); err != nil {
			return nil, err
		}
		// A cut might fall within a quoted cell that spans lines.
		if sizes[i] = in.size; in.plain && (h == nil || !h.multiline) {
			cut = append(cut, i)
		} else {
			whole = append(whole, i)
		}
	}

	spans, loads := make([]span, len(paths)), make([]int64, options.Shares)
	slices.SortStableFunc(whole, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, i := range whole {
		least := slices.Index(loads, slices.Min(loads))
		if loads[least] += sizes[i]; least == options.Share {
			spans[i] = wholeFile
		}
	}
	total := int64(0)
	for _, i := range cut {
		total += sizes[i]
	}
	own := topUp(loads, total, options.Share)
	for _, i := range cut {
		spans[i] = span{min(max(own.lo, 0), sizes[i]), min(max(own.hi, 0), sizes[i])}
		own = span{own.lo - sizes[i], own.hi - sizes[i]}
	}
	return spans, nil
}

// topUp divides total bytes so that the least loaded shares reach a common level, and returns one
// share's part.
func topUp(loads []int64, total int64, share int) span {
	level, sum := int64(0), total
	for i, load := range slices.Sorted(slices.Values(loads)) {
		if i > 0 && load >= level {
			break
		}
		sum += load
		level = (sum + int64(i)) / int64(i+1)
	}
	var s span
	for _, load := range loads[:share+1] {
		s = span{s.hi, s.hi + max(level-load, 0)}
	}
	return s
}
