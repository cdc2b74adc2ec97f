package kir

import (
	"math"

	"github.com/sinter/sinter/ir/kir/lane"
)

// FloatKind is an encoding of floats.
type FloatKind uint8

const (
	F32 FloatKind = iota
	F16
	BF16
	E8M0  // 2^(bits - 127). Its NaN, 255, reads as infinity.
	E4M3  // the signed FP8 with no infinities. Its NaN reads as 480, like the number that it would be.
	UE4M3 // E4M3 with the sign ignored. Its NaN reads as zero.
)

// E4M3Unit is what an E4M3 is worth over the half with the same sign, exponent and fraction.
const E4M3Unit = 256

// Bits is the width of the encoding.
func (k FloatKind) Bits() int {
	switch k {
	case F32:
		return 32
	case F16, BF16:
		return 16
	}
	return 8
}

// Widen takes the bits of a kind to a float's. It is not for F16 and E4M3, which go through a load of halves.
func Widen[V any](machine Machine[V], k FloatKind, raw V) V {
	m := fragments[V]{machine}
	switch k {
	case BF16:
		return m.Do(Shl, raw, m.Const(16))
	case E8M0:
		return m.Do(FMax, m.Do(Shl, raw, m.Const(23)), m.float(0x1p-127))
	case UE4M3:
		// Reading every exponent as normal, and then correcting the lowest, keeps slow subnormal floats out of it.
		normal := m.Do(Add, m.Do(And, m.Do(Shl, raw, m.Const(20)), m.Const(0x7f<<20)), m.float(0x1p-7))
		x := m.Do(FMin, normal, m.Do(FSub, m.Do(FAdd, normal, normal), m.float(0x1p-6)))
		return m.Do(IfLess, x, m.float(480), x, m.Const(0))
	}
	return raw
}

func (k FloatKind) decode(raw uint32) float32 {
	switch k {
	case F32:
	case F16:
		raw = lane.FromHalf(uint16(raw))
	case BF16:
		raw <<= 16
	case E4M3:
		return E4M3Unit * F16.decode(raw&0x80<<8|raw&0x7f<<7)
	default:
		raw = Widen[uint32](Scalar{}, k, raw)
	}
	return math.Float32frombits(raw)
}

// encode gives a value near x, in a kind that a scale may have. Those with no sign never give zero.
func (k FloatKind) encode(x float32) uint32 {
	raw := math.Float32bits(x)
	switch k {
	case F16:
		return uint32(lane.ToHalf(raw))
	case BF16:
		return (raw + 1<<15) >> 16
	case E8M0:
		return (raw + 1<<22) >> 23
	case UE4M3:
		return min(max((F16.encode(x/E4M3Unit)+1<<6)>>7, 1), 0x7e)
	}
	return raw
}

// Floats is an array of floats in a block, each times a constant.
type Floats struct {
	Kind   FloatKind
	Fields []Field
	Factor float32
}

// Read decodes element i.
func (f *Floats) Read(block []byte, i int) float32 {
	return float32(f.Kind.decode(f.Fields[i].Read(block)) * f.Factor)
}

// Write stores a value near x in the first element.
func (f *Floats) Write(block []byte, x float32) { f.write(block, 0, x) }

func (f *Floats) write(block []byte, i int, x float32) {
	f.Fields[i].Write(block, f.Kind.encode(x/f.Factor))
}
