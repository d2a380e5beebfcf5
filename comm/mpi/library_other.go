//go:build !linux || nompi

package mpi

import "errors"

func load([]string) (library, error) {
	return nil, errors.New("this build of laconic has no MPI, which needs Linux and a build without the nompi tag")
}
