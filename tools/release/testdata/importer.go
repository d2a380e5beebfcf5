// Importer trains on a file through the library. check.sh builds it as a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

func main() {
	ctx := context.Background()
	rows, err := data.Read(ctx, os.Args[1:], data.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := laconic.Train(ctx, rows, laconic.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Objective, result.Model.Evaluate(rows).Accuracy)
}
