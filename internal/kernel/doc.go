// Package kernel holds the project's only assembly and unsafe arithmetic. Each SIMD kernel has a
// portable twin that defines its answer, and the widest one that the processor supports is chosen
// at start-up.
package kernel
