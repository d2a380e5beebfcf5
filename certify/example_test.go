package certify_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/certify"
)

func ExampleTune() {
	method, err := certify.Load("ef21")
	if err != nil {
		log.Fatal(err)
	}
	problem := certify.Problem{Mu: []float64{0.1}, L: []float64{1}, Eps: 0.25}
	result, err := certify.Tune(context.Background(), method, problem, certify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s at rate %.6f with step %.4f; safe up to %.4f\n", result.Verdict, result.Rate, result.Problem.Step, result.MaxStep)
	// Output: converges at rate 0.884808 with step 0.6061; safe up to 0.6667
}

func ExamplePrecondition() {
	p, kappa, err := certify.Precondition(context.Background(), mat.NewSymDense(2, []float64{100, 3, 3, 1}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("steps %.4f leave condition number %.4f\n", p, kappa)
	// Output: steps [0.0077 0.7692] leave condition number 1.8571
}
