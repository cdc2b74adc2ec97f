package dsl

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/sinter/sinter/ir/kir"
)

// expand presents a quantized tensor as F32, for a weight whose blocks the kernels cannot use.
func expand(t *Tensor, f *kir.Format) *Tensor {
	plain := &Tensor{Name: t.Name, Shape: t.Shape, Format: "f32", Data: &decodedRows{t.Data, f, t.Shape[len(t.Shape)-1]}}
	for _, slice := range t.slices {
		plain.slices = append(plain.slices, expand(slice, f))
		plain.Data = endToEnd(plain.slices)
	}
	return plain
}

// decodedRows reads whole rows as floats, without any padding of their last blocks.
type decodedRows struct {
	file    io.ReaderAt
	format  *kir.Format
	columns int
}

func (d *decodedRows) ReadAt(p []byte, offset int64) (int, error) {
	values := make([]float32, (d.columns+d.format.Block-1)/d.format.Block*d.format.Block)
	blocks := make([]byte, d.format.Size(len(values)))
	for n := 0; n < len(p); n += 4 * d.columns {
		if _, err := d.file.ReadAt(blocks, (offset+int64(n))/int64(4*d.columns)*int64(len(blocks))); err != nil {
			return n, err
		}
		d.format.Decode(values, blocks)
		for i, x := range values[:d.columns] {
			binary.LittleEndian.PutUint32(p[n+4*i:], math.Float32bits(x))
		}
	}
	return len(p), nil
}
