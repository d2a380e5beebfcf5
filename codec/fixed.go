package codec

// run is a range of coordinates that get the same number of bits.
type run struct {
	from, to int
	width    uint
}

// share divides a body among n coordinates as evenly as it can, with no more than most bits each.
// The first ones get the odd bits: after a rotation, any will do.
func share(bytes, n, most int) [2]run {
	total := min(8*bytes, most*n)
	width, wider := uint(total/n), total%n
	return [2]run{{0, wider, width + 1}, {wider, n, width}}
}

// meanOverRuns averages a function of the width over the coordinates.
func meanOverRuns(runs [2]run, f func(width uint) float64) float64 {
	sum := 0.0
	for _, r := range runs {
		if r.from < r.to {
			sum += float64(r.to-r.from) * f(r.width)
		}
	}
	return sum / float64(runs[1].to)
}
