//go:build !noasm

package kernel

// whole returns how many of n values an AVX2 kernel takes, in groups of this size. Its twin takes the rest.
func whole(n, group int) int {
	if !useAVX2 {
		return 0
	}
	return n &^ (group - 1)
}

func maxAbs32(x []float32) float32 {
	var lanes [17]float32
	n := whole(len(x), 16)
	if n > 0 {
		maxAbs32AVX2(x[:n], (*[16]float32)(lanes[:]))
	}
	lanes[16] = maxAbs32Portable(x[n:])
	return maxAbs32Portable(lanes[:])
}

func maxAbs64(x []float64) float64 {
	var lanes [17]float64
	n := whole(len(x), 16)
	if n > 0 {
		maxAbs64AVX2(x[:n], (*[16]float64)(lanes[:]))
	}
	lanes[16] = maxAbs64Portable(x[n:])
	return maxAbs64Portable(lanes[:])
}

func scale32(dst, x []float32, c float32) {
	n := whole(len(x), 16)
	if n > 0 {
		scale32AVX2(dst[:n], x, c)
	}
	scale32Portable(dst[n:], x[n:], c)
}

func narrow(dst []float32, x []float64, c float64) {
	n := whole(len(x), 16)
	if n > 0 {
		narrowAVX2(dst[:n], x, c)
	}
	narrowPortable(dst[n:], x[n:], c)
}

func widen(dst []float64, x []float32, c float64) {
	n := whole(len(x), 16)
	if n > 0 {
		widenAVX2(dst[:n], x, c)
	}
	widenPortable(dst[n:], x[n:], c)
}

// float32Sum is the most values that are summed in float32 before the sum moves to float64.
const float32Sum = 4096

func sumOfLanes(lanes *[8]float32) (sum float64) {
	for _, v := range lanes {
		sum += float64(v)
	}
	return sum
}

func moments32(x, y []float32) (xx, xy, yy float64) {
	n := whole(len(x), 32)
	xx, xy, yy = moments32Portable(x[n:], y[n:])
	for at := 0; at < n; at += float32Sum {
		var sums [3][8]float32
		moments32AVX2(x[at:min(at+float32Sum, n)], y[at:], &sums)
		xx, xy, yy = xx+sumOfLanes(&sums[0]), xy+sumOfLanes(&sums[1]), yy+sumOfLanes(&sums[2])
	}
	return xx, xy, yy
}

func flipSigns(x []float32, signs []uint64, c float32) {
	n := whole(len(x), 64)
	if n > 0 {
		flipSignsAVX2(x[:n], signs, c)
	}
	flipSignsPortable(x[n:], signs[n/64:], c)
}

func butterfly(a, b []float32, c float32) {
	n := whole(len(a), 8)
	if n > 0 {
		butterflyAVX2(a[:n], b, c)
	}
	butterflyPortable(a[n:], b[n:], c)
}

// hadamard works depth first, so that all but the last stages run within a cache.
func hadamard(x []float32, signs []uint64, c float32) {
	const inNearestCache = 8192
	stride := widest(128, 64, 0)
	switch {
	case len(x) < 128 || !useAVX2:
		hadamardPortable(x, signs, c)
		return
	case len(x) > inNearestCache:
		stride = inNearestCache
		for 8*stride < len(x) {
			stride *= 8
		}
		for at := 0; at < len(x); at += stride {
			hadamard(x[at:at+stride], signs[min(at/64, len(signs)):], c)
		}
	case signs == nil:
		widest(hadamardFirstAVX512, hadamardFirstAVX2, nil)(x)
	default:
		widest(signedHadamardFirstAVX512, signedHadamardFirstAVX2, nil)(x, signs, c)
	}
	for ; stride < len(x); stride *= 8 {
		switch len(x) / stride {
		case 2:
			widest(hadamardRadix2AVX512, hadamardRadix2AVX2, nil)(x, stride)
		case 4:
			widest(hadamardRadix4AVX512, hadamardRadix4AVX2, nil)(x, stride)
		default:
			widest(hadamardRadix8AVX512, hadamardRadix8AVX2, nil)(x, stride)
		}
	}
}

func nearestLevels(codes []uint8, y, x []float32, q *Levels) {
	n := whole(len(x), 32)
	if n > 0 {
		nearestLevelsAVX2(codes, y, x[:n], &q.Values, &q.Bounds)
	}
	nearestLevelsPortable(codes[n:], y[n:], x[n:], q)
}

func packNibbles(dst, codes []uint8) {
	n := whole(len(dst), 32)
	if n > 0 {
		packNibblesAVX2(dst[:n], codes)
	}
	packNibblesPortable(dst[n:], codes[2*n:])
}

func unpackLevels(y []float32, packed []uint8, bit, width int, levels []float32) {
	// The kernel loads four bytes for every eight codes, which must lie within them.
	n := whole(max(0, min(len(y), 8*(len(packed)-bit/8-4)/width)), 8)
	if bit%8+8*width > 32 {
		n = 0
	}
	if n > 0 {
		var shifts [8]uint32
		var values [8]float32
		for i := range shifts {
			// Repeating the levels makes the bits of the next code harmless.
			shifts[i], values[i] = uint32(bit%8+i*width), levels[i%len(levels)]
		}
		unpackLevelsAVX2(y[:n], packed[bit/8:], width, &shifts, &values)
	}
	unpackLevelsPortable(y[n:], packed, bit+n*width, width, levels)
}

func toSteps(k []int32, x []float32, c, rounding float32) (excess float64, count int) {
	n := whole(len(x), 8)
	excess, count = toStepsPortable(k[n:], x[n:], c, rounding)
	for at := 0; at < n; at += float32Sum {
		var sums [8]float32
		var counts [8]int32
		toStepsAVX2(k[at:], x[at:min(at+float32Sum, n)], c, rounding, &sums, &counts)
		excess += sumOfLanes(&sums)
		for _, nonzeros := range counts {
			count += int(nonzeros)
		}
	}
	return excess, count
}

func fromSteps(y []float32, k []int32, offset float32) {
	n := whole(len(k), 8)
	if n > 0 {
		fromStepsAVX2(y, k[:n], offset)
	}
	fromStepsPortable(y[n:], k[n:], offset)
}

func foldSigns(symbols []uint8, k []int32) {
	n := whole(len(k), 32)
	if n > 0 {
		foldSignsAVX2(symbols, k[:n])
	}
	foldSignsPortable(symbols[n:], k[n:])
}

func unfoldSigns(k []int32, symbols []uint8) {
	n := whole(len(k), 8)
	if n > 0 {
		unfoldSignsAVX2(k[:n], symbols)
	}
	unfoldSignsPortable(k[n:], symbols[n:])
}

func viterbiSteps(choices []int32, targets []float32, costs *[trellisStates]float32, oddCost float32) {
	if useAVX2 {
		viterbiStepsAVX2(choices, targets, costs, oddCost)
	} else {
		viterbiStepsPortable(choices, targets, costs, oddCost)
	}
}

func nearestInClasses(v []int32, targets []float32) {
	n := whole(len(v), 8)
	if n > 0 {
		nearestInClassesAVX2(v[:n], targets)
	}
	nearestInClassesPortable(v[n:], targets[n:])
}

// Every processor with AVX2 has the instructions for float16 too.
func fromFloat16(x []float32, src []byte) {
	n := whole(len(x), 8)
	if n > 0 {
		fromFloat16AVX2(x[:n], src)
	}
	fromFloat16Portable(x[n:], src[2*n:])
}

func toFloat16(dst []byte, x []float32) {
	n := whole(len(x), 8)
	if n > 0 {
		toFloat16AVX2(dst, x[:n])
	}
	toFloat16Portable(dst[2*n:], x[n:])
}

func fromBFloat16(x []float32, src []byte) {
	n := whole(len(x), 8)
	if n > 0 {
		fromBFloat16AVX2(x[:n], src)
	}
	fromBFloat16Portable(x[n:], src[2*n:])
}

func toBFloat16(dst []byte, x []float32) {
	n := whole(len(x), 8)
	if n > 0 {
		toBFloat16AVX2(dst, x[:n])
	}
	toBFloat16Portable(dst[2*n:], x[n:])
}
