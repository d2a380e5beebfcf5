//go:build !amd64 || noasm

package kernel

func maxAbs32(x []float32) float32                     { return maxAbs32Portable(x) }
func maxAbs64(x []float64) float64                     { return maxAbs64Portable(x) }
func scale32(dst, x []float32, c float32)              { scale32Portable(dst, x, c) }
func narrow(dst []float32, x []float64, c float64)     { narrowPortable(dst, x, c) }
func widen(dst []float64, x []float32, c float64)      { widenPortable(dst, x, c) }
func moments32(x, y []float32) (xx, xy, yy float64)    { return moments32Portable(x, y) }
func flipSigns(x []float32, signs []uint64, c float32) { flipSignsPortable(x, signs, c) }
func butterfly(a, b []float32, c float32)              { butterflyPortable(a, b, c) }
func hadamard(x []float32, signs []uint64, c float32)  { hadamardPortable(x, signs, c) }
func packNibbles(dst, codes []uint8)                   { packNibblesPortable(dst, codes) }
func fromSteps(y []float32, k []int32, offset float32) { fromStepsPortable(y, k, offset) }
func foldSigns(symbols []uint8, k []int32)             { foldSignsPortable(symbols, k) }
func unfoldSigns(k []int32, symbols []uint8)           { unfoldSignsPortable(k, symbols) }
func nearestInClasses(v []int32, targets []float32)    { nearestInClassesPortable(v, targets) }

func nearestLevels(codes []uint8, y, x []float32, q *Levels) { nearestLevelsPortable(codes, y, x, q) }

func unpackLevels(y []float32, packed []uint8, bit, width int, levels []float32) {
	unpackLevelsPortable(y, packed, bit, width, levels)
}

func toSteps(k []int32, x []float32, c, rounding float32) (excess float64, count int) {
	return toStepsPortable(k, x, c, rounding)
}

func viterbiSteps(choices []int32, targets []float32, costs *[trellisStates]float32, oddCost float32) {
	viterbiStepsPortable(choices, targets, costs, oddCost)
}

func fromFloat16(x []float32, src []byte)  { fromFloat16Portable(x, src) }
func toFloat16(dst []byte, x []float32)    { toFloat16Portable(dst, x) }
func fromBFloat16(x []float32, src []byte) { fromBFloat16Portable(x, src) }
func toBFloat16(dst []byte, x []float32)   { toBFloat16Portable(dst, x) }

func advanceLanes(choices []rowChoices, targets []float32, costs *[2]laneCosts, oddCost int16) {
	advanceLanesPortable(choices, targets, costs, oddCost)
}

func traceLanes(classes []int32, choices []rowChoices, states *laneWords) {
	traceLanesPortable(classes, choices, states)
}

func ransEncode(room []byte, v []int32, m *RANSModel, coders *laneWords) int {
	return ransEncodePortable(room, v, m, coders)
}

func ransDecode([]float32, []byte, *RANSModel, *ransIndex, *ransLanes) (done, used int) { return 0, 0 }
