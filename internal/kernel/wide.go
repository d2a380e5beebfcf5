package kernel

import "math"

// Wide is a sum that keeps the rounding errors of its additions and products in a second float64, and so
// has about twice the precision (Ogita, Rump and Oishi, 2005). Its value is High + Low.
type Wide struct{ High, Low float64 }

// TwoSum returns a + b rounded, and the error of that rounding.
func TwoSum(a, b float64) (sum, err float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// Add adds x.
func (w *Wide) Add(x float64) {
	sum, err := TwoSum(w.High, x)
	w.High, w.Low = sum, w.Low+err
}

// AddProduct adds x times y.
func (w *Wide) AddProduct(x, y float64) {
	product := float64(x * y) // the conversion keeps the compiler from fusing this with the addition
	w.Add(product)
	w.Low += math.FMA(x, y, -product)
}

// AddScaled adds x times a wide number.
func (w *Wide) AddScaled(x float64, y Wide) {
	w.AddProduct(x, y.High)
	w.Low += x * y.Low
}

// Value returns the sum, rounded once.
func (w Wide) Value() float64 { return w.High + w.Low }
