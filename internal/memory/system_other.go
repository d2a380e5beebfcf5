//go:build !linux

package memory

import "os"

// Only Linux's limits are known.
func findLimits() []Limit { return nil }

func joinSupervisor() *os.File { return nil }

func supervise([]Limit, func(Shortage)) {}
