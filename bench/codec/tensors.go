package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/vectors"
)

// writeTensors writes 64 matrices of Gaussian bfloat16 values, whose deviations rise from 0.01 to 0.073.
func writeTensors(path string) error {
	const tensors, side = 64, 4096
	x := vectors.Narrow(vectors.Gaussian.Draw(side*side, 1))
	header, scaled, raw := map[string]any{}, make([]float32, len(x)), make([]byte, 2*len(x))
	for i := range int64(tensors) {
		size := int64(len(raw))
		header[fmt.Sprint("layer.", i)] = map[string]any{"dtype": "BF16", "shape": []int{side, side}, "data_offsets": []int64{i * size, (i + 1) * size}}
	}
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, _ = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
		for i := range tensors {
			kernel.Scale32(scaled, x, 0.01+0.001*float32(i))
			kernel.ToBFloat16(raw, scaled)
			_, _ = w.Write(raw)
		}
		return nil
	})
}
