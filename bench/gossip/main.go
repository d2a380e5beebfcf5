// Command gossip measures training among simulated peers. Run it from the top of the repository.
//
//	go run ./bench/gossip relay     the default method's rounds and bytes, beside a tuned Push-DIGing
//	go run ./bench/gossip faults    the same under restarts, dead links, delays and heavy loss
//	go run ./bench/gossip scale     the time to simulate 100 and 1,000 peers
//	go run ./bench/gossip agents    the ten-agent experiments, with plots in docs/images
package main

import (
	"flag"
	"fmt"
	"log"
	"strings"
)

func main() {
	log.SetFlags(0)
	examples := flag.String("examples", "examples", "the folder of the example data")
	plots := flag.String("plots", "docs/images", "the folder for the plots")
	flag.Parse()
	switch flag.Arg(0) {
	case "relay":
		compareRelay(digits(*examples), cancer(*examples))
	case "faults":
		showFaults(digits(*examples))
	case "scale":
		showScale(digits(*examples))
	case "agents":
		showAgents(*examples, *plots)
	default:
		log.Fatal("usage: go run ./bench/gossip [-plots DIR] relay|faults|scale|agents")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// header and row print a Markdown table.
func header(names ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(names, " | "), strings.Repeat("---|", len(names)))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }
