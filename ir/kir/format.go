package kir

import (
	"math"
	"math/rand/v2"

	"github.com/sinter/sinter/ir/kir/lane"
)

// Format is a weight format in normal form. Weight i of a block is
//
//	Scale * GroupScales[i/Group] * Codes[i] - MinScale * GroupMins[i/Group]
//
// with absent parts left out. A float format is a block of one weight with only a Scale.
type Format struct {
	Name  string
	GGUF  uint32 // the type's number in GGUF files
	Block int    // weights in a block
	Bytes int    // bytes in a block
	Group int    // weights that share a group scale

	Scale, MinScale               *Float
	Codes, GroupScales, GroupMins *Ints
}

// FloatKind is the encoding of a Float.
type FloatKind uint8

const (
	F32 FloatKind = iota
	F16
	BF16
)

// Bits is the width of the encoding.
func (k FloatKind) Bits() int {
	if k == F32 {
		return 32
	}
	return 16
}

// Float is a floating-point field of a block.
type Float struct {
	Kind FloatKind
	At   int // in bytes
}

// Read decodes the field.
func (f *Float) Read(block []byte) float32 {
	raw := uint32(block[f.At]) | uint32(block[f.At+1])<<8
	switch f.Kind {
	case F16:
		raw = lane.FromHalf(uint16(raw))
	case BF16:
		raw <<= 16
	default:
		raw |= uint32(block[f.At+2])<<16 | uint32(block[f.At+3])<<24
	}
	return math.Float32frombits(raw)
}

// Write stores a value near x in the field.
func (f *Float) Write(block []byte, x float32) {
	raw := math.Float32bits(x)
	switch f.Kind {
	case F16:
		raw = uint32(lane.ToHalf(raw))
	case BF16:
		raw = (raw + 0x8000) >> 16
	}
	for i := range f.Kind.Bits() / 8 {
		block[f.At+i] = byte(raw >> (8 * i))
	}
}

// Ints is an array of small integers whose bits may lie anywhere in a block.
type Ints struct {
	Bits   [][]int // for each element, the position of each of its bits, least significant first
	Signed bool    // two's complement
	Bias   int     // added after decoding
}

// Width is the number of bits in an element.
func (n *Ints) Width() int { return len(n.Bits[0]) }

// Read decodes element i.
func (n *Ints) Read(block []byte, i int) int32 {
	var v int32
	for k, at := range n.Bits[i] {
		v |= int32(block[at>>3]>>(at&7)&1) << k
	}
	if n.Signed {
		v = v << (32 - n.Width()) >> (32 - n.Width())
	}
	return v + int32(n.Bias)
}

// Quantized reports whether the format has integer codes.
func (f *Format) Quantized() bool { return f.Codes != nil }

// Size is the number of bytes that n weights take.
func (f *Format) Size(n int) int { return n / f.Block * f.Bytes }

// Decode expands whole blocks into len(dst) floats.
func (f *Format) Decode(dst []float32, src []byte) {
	for ; len(dst) > 0; dst, src = dst[f.Block:], src[f.Bytes:] {
		scale := f.Scale.Read(src)
		if !f.Quantized() {
			dst[0] = scale
			continue
		}
		for g := range f.Block / f.Group {
			step, least := scale, float32(0)
			if f.GroupScales != nil {
				step *= float32(f.GroupScales.Read(src, g))
			}
			if f.GroupMins != nil {
				least = float32(f.MinScale.Read(src) * float32(f.GroupMins.Read(src, g)))
			}
			for i := g * f.Group; i < (g+1)*f.Group; i++ {
				dst[i] = float32(step*float32(f.Codes.Read(src, i))) - least
			}
		}
	}
}

// moments returns the mean and the variance of an element whose bits are random.
func (n *Ints) moments() (mean, variance float64) {
	if n == nil {
		return 1, 0
	}
	values := float64(int(1) << n.Width())
	mean = (values-1)/2 + float64(n.Bias)
	if n.Signed {
		mean -= values / 2
	}
	return mean, (float64(values*values) - 1) / 12
}

// Random fills dst with blocks whose weights have a mean near zero and the given deviation.
// The same source gives the same bytes on every machine.
func (f *Format) Random(dst []byte, deviation float64, source *rand.ChaCha8) {
	_, _ = source.Read(dst) // never fails
	codeMean, codeVariance := f.Codes.moments()
	scaleMean, scaleVariance := f.GroupScales.moments()
	scale := deviation / math.Sqrt(codeVariance*(float64(scaleMean*scaleMean)+scaleVariance))
	for ; len(dst) > 0; dst = dst[f.Bytes:] {
		random := int16(dst[f.Scale.At]) | int16(dst[f.Scale.At+1])<<8
		if !f.Quantized() {
			f.Scale.Write(dst, float32(float64(random)*(deviation*math.Sqrt(3)/(1<<15))))
			continue
		}
		signed := math.Copysign(scale, float64(random))
		f.Scale.Write(dst, float32(signed))
		if f.GroupMins == nil {
			continue
		}
		f.MinScale.Write(dst, float32(signed*codeMean))
		for g, bits := range f.GroupMins.Bits { // a minimum equal to its group's scale centres the group
			for k, to := range bits {
				from := f.GroupScales.Bits[g][k]
				dst[to>>3] = dst[to>>3]&^(1<<(to&7)) | dst[from>>3]>>(from&7)&1<<(to&7)
			}
		}
	}
}

// Activations is the layout of one block of int8 activations, as byte offsets. It starts with the
// float scale. The sums of the codes, 16-bit integers, let a kernel apply a format's bias and
// minimums once for a group and not for each weight.
type Activations struct {
	Sums16, Sums32, Codes, Bytes int
}

// ActivationsOf gives the layout for blocks of n. A block of 32 has no Sums32.
func ActivationsOf(n int) Activations {
	a := Activations{Sums16: 4, Codes: 4 + n/8}
	if n > 32 {
		a.Sums32 = a.Codes
		a.Codes = (a.Sums32 + n/16 + 63) &^ 63
	}
	a.Bytes = a.Codes + n
	return a
}

// WithinHalf clamps x to what a half can hold. Attention gives a position that a token does not see
// a weight of zero, which only a finite value leaves without effect.
func WithinHalf[V any](machine Machine[V], x V) V {
	m := fragments[V]{machine}
	return m.Do(FMin, m.float(65504), m.Do(FMax, m.float(-65504), x))
}

// QuantizeScale returns the scale of a block of activations whose largest magnitude is peak, and
// the factor that takes them to codes from -127 to 127.
func QuantizeScale[V any](machine Machine[V], peak V) (scale, factor V) {
	m := fragments[V]{machine}
	return m.Do(FDiv, peak, m.float(127)), m.Do(FDiv, m.float(127), m.Do(FMax, m.float(1e-30), peak))
}
