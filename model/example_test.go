package model_test

import (
	"fmt"
	"log"
	"os"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/model"
)

func ExampleLoad() {
	m, err := model.Load("testdata/version1.model")
	if err != nil {
		log.Fatal(err)
	}
	x, err := data.FromDense(2, 3, []float64{1, 0, 0, 0, 0, 1})
	if err != nil {
		log.Fatal(err)
	}
	probabilities, err := m.Probabilities(&data.Dataset{X: x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %.2f\n", m.Schema.Classes, probabilities)
	// Output: [no yes] [0.18 0.82 0.82 0.18]
}

func ExampleModel_WriteCSV() {
	m, err := model.Load("testdata/version1.model")
	if err != nil {
		log.Fatal(err)
	}
	if err := m.WriteCSV(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// feature,weight
	// 0,1
	// 2,-2
	// (intercept),0.5
}
