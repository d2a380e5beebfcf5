package model

import "errors"

// unpack decodes the payload of a [Packed] into outputs weights for each feature.
func unpack(payload []byte, features, outputs int) ([]float64, error) {
	return nil, errors.New("its weights are compressed in an unknown way")
}
