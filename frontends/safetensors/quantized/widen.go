package quantized

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/sinter/sinter/frontends/safetensors"
	"github.com/sinter/sinter/ir/kir/lane"
)

var floatTypes = []string{"F32", "F16", "BF16"}

func unchanged(x float32) float32 { return x }

// widen presents a tensor of floatTypes as F32, with each element converted.
func widen(t safetensors.Tensor, convert func(float32) float32) safetensors.Tensor {
	t.DType, t.Data = "F32", io.NewSectionReader(&widened{t.Data, t.DType, convert}, 0, 4*int64(product(t.Shape)))
	return t
}

type widened struct {
	data    io.ReaderAt
	dtype   string
	convert func(float32) float32
}

func (w *widened) ReadAt(p []byte, offset int64) (int, error) {
	bytes, skip := 2, int(offset%4)
	if w.dtype == "F32" {
		bytes = 4
	}
	count := ceilDiv(skip+len(p), 4)
	stored, wide := make([]byte, count*bytes), make([]byte, 0, count*4)
	if _, err := w.data.ReadAt(stored, offset/4*int64(bytes)); err != nil {
		return 0, err
	}
	for ; len(stored) > 0; stored = stored[bytes:] {
		var bits uint32
		switch w.dtype {
		case "F32":
			bits = binary.LittleEndian.Uint32(stored)
		case "F16":
			bits = lane.FromHalf(binary.LittleEndian.Uint16(stored))
		default:
			bits = uint32(binary.LittleEndian.Uint16(stored)) << 16
		}
		wide = binary.LittleEndian.AppendUint32(wide, math.Float32bits(w.convert(math.Float32frombits(bits))))
	}
	return copy(p, wide[skip:]), nil
}
