package laconic_test

import (
	"context"
	"fmt"
	"log"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

func ExampleTrain() {
	ctx := context.Background()
	rows, err := data.Read(ctx, []string{"examples/cancer.svm"}, data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := laconic.Train(ctx, rows, laconic.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, objective %.3f, proved: %t\n", result.Status, result.Objective, result.Gap <= 1e-4)

	test, err := data.Read(ctx, []string{"examples/cancer-test.svm"}, data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("AUC %.2f\n", result.Model.Evaluate(test).AUC)
	// Output:
	// converged, objective 0.104, proved: true
	// AUC 1.00
}

func ExampleTrain_inMemory() {
	x, err := data.FromDense(4, 2, []float64{
		1, 0,
		2, 1,
		0, 2,
		1, 3,
	})
	if err != nil {
		log.Fatal(err)
	}
	rows, err := data.NewClassification(x, []string{"cat", "cat", "dog", "dog"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := laconic.Train(context.Background(), rows, laconic.Options{Loss: "hinge", L2: 0.01})
	if err != nil {
		log.Fatal(err)
	}
	labels, err := result.Model.Labels(rows)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(labels)
	// Output: [cat cat dog dog]
}

func ExampleTrain_workers() {
	ctx := context.Background()
	rows, err := data.Read(ctx, []string{"examples/cancer.svm"}, data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	var last laconic.Progress
	result, err := laconic.Train(ctx, rows, laconic.Options{
		Workers:  4,
		Progress: func(p laconic.Progress) { last = p },
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, last.Bytes == result.Bytes)
	// Output: converged true
}

func ExampleTune() {
	ctx := context.Background()
	rows, err := data.Read(ctx, []string{"examples/cancer.svm"}, data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	tuning, err := laconic.Tune(ctx, rows, laconic.Options{Standardize: true}, laconic.TuneOptions{Grid: []float64{1, 1e-2, 1e-6}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tuning.Metric, "is best at l2 =", tuning.Model.L2)
	// Output: log-loss is best at l2 = 0.01
}
