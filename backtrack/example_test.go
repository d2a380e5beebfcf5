package backtrack_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/optimize"

	"github.com/laconic-ml/laconic/backtrack"
)

// The curvatures of this function differ by a factor of 1e12.
func value(x []float64) float64 { return 1e12*(x[0]-1)*(x[0]-1) + (x[1]-2)*(x[1]-2) }

func gradient(g, x []float64) { g[0], g[1] = 2e12*(x[0]-1), 2*(x[1]-2) }

func ExampleSearch() {
	search, err := backtrack.New([]float64{0, 0}, backtrack.Options{})
	if err != nil {
		log.Fatal(err)
	}
	g := make([]float64, 2)
	for range 200 {
		x, err := search.Ask()
		if err != nil {
			break
		}
		gradient(g, x)
		search.Tell(value(x), g)
	}
	x, _, _ := search.Best()
	fmt.Printf("%.4f\n", x)
	// Output: [1.0000 2.0000]
}

func ExampleMethod() {
	problem := optimize.Problem{Func: value, Grad: gradient}
	result, err := optimize.Minimize(problem, []float64{0, 0}, nil, &backtrack.Method{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", result.X)
	// Output: [1.0000 2.0000]
}
