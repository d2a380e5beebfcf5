// Package lean makes a program that imports it cheap to start: its first heap lies on huge pages, and its threads
// take little of ulimit -d or -v.
//
// A program that can load MPI gets its threads from the C library, which gives each a stack of 8 MiB and
// 64 MiB of address space for a heap. Go uses neither, yet both count against those limits. The C library
// takes its sizes when the program starts, so the program starts again with smaller ones.
//
// The package imports only syscall, so that Go initialises it before the packages that start threads.
package lean
