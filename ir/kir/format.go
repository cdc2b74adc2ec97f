package kir

import "sync"

// Format is a weight format in normal form. Weight i of a block is
//
//	Scale[i] * GroupScales[i] * Codes[i] + Offset * GroupOffsets[i]
//
// with absent parts left out. A part with fewer elements than the block gives each to an equal run of
// neighbours. Small floats have Elements in place of Codes, and a plain float is a block of one weight
// with only a Scale.
type Format struct {
	Name   string
	Family string // of formats that come from one declaration, or ""
	GGUF   uint32 // the type's number in GGUF files
	Block  int    // weights in a block
	Bytes  int    // bytes in a block

	Scale, Offset, Elements   *Floats
	GroupScales, GroupOffsets *Ints
	Codes                     *Codes

	measured sync.Once
	moments  moments
}

// The blocks in which activations are quantized.
const (
	NarrowBlock = 32
	WideBlock   = 256
)

// Quantized reports whether the format has integer codes, which meet int8 activations.
func (f *Format) Quantized() bool { return f.Codes != nil }

// OperandBlock is the number of activations that share a scale in a product with the format, or 1 if they stay floats.
func (f *Format) OperandBlock() int {
	switch {
	case !f.Quantized():
		return 1
	case f.Block == WideBlock:
		return WideBlock
	}
	return NarrowBlock
}

// Span is the number of weights that share an element of Scale.
func (f *Format) Span() int { return f.Block / len(f.Scale.Fields) }

// Group is the number of weights that share an element of every part but the codes.
func (f *Format) Group() int {
	if f.GroupScales == nil {
		return f.Span()
	}
	return f.Block / len(f.GroupScales.Fields)
}

// Size is the number of bytes that n weights take.
func (f *Format) Size(n int) int { return n / f.Block * f.Bytes }

// Decode expands whole blocks into len(dst) floats.
func (f *Format) Decode(dst []float32, src []byte) {
	if f.Block == 1 {
		for i := range dst {
			dst[i] = f.Scale.Read(src[i*f.Bytes:], 0)
		}
		return
	}
	for size := f.Group(); len(dst) > 0; dst, src = dst[f.Block:], src[f.Bytes:] {
		for g := range f.Block / size {
			f.decodeGroup(dst[g*size:][:size], src, g)
		}
	}
}

func (f *Format) decodeGroup(dst []float32, block []byte, g int) {
	first := g * len(dst)
	step := f.Scale.Read(block, first/f.Span()) * float32(f.GroupScales.Read(block, g))
	for i := range dst {
		if f.Quantized() {
			dst[i] = step * float32(f.Codes.Read(block, first+i))
		} else {
			dst[i] = step * f.Elements.Read(block, first+i)
		}
	}
	if f.Offset != nil {
		offset := float32(f.Offset.Read(block, 0) * float32(f.GroupOffsets.Read(block, g)))
		for i := range dst {
			dst[i] = float32(dst[i]) + offset
		}
	}
}
