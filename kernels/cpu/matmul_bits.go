package cpu

import "github.com/sinter/sinter/ir/kir"

// This file takes fields out of a panel.

func replicate(x uint32, elementBits int) (word uint32) {
	for at := 0; at < 32; at += elementBits {
		word |= x << at
	}
	return word
}

// shiftLeft shifts right if bits is negative.
func (m *matmul) shiftLeft(v *kir.Value, bits int) *kir.Value {
	switch {
	case bits > 0:
		return m.Do(kir.Shl, v, m.Const(uint32(bits)))
	case bits < 0:
		return m.Do(kir.Shr, v, m.Const(uint32(-bits)))
	}
	return v
}

func (m *matmul) mask(p piece, elementBits int) *kir.Value {
	bits := replicate((1<<p.bits-1)<<p.at, elementBits)
	if m.pinned[bits] != nil {
		return m.pinned[bits]
	}
	return m.Const(bits)
}

var accessOf = map[int]kir.Access{8: kir.Bytes, 16: kir.Shorts, 32: kir.Words}

type loadedWord struct {
	slot
	value *kir.Value
}

// word loads a slot, unless that is the last that was loaded from its panel.
func (m *matmul) word(panel *kir.Value, s slot) *kir.Value {
	if m.lastWord[panel].slot != s || !m.roomy() {
		m.lastWord[panel] = loadedWord{s, m.Load(accessOf[s.laneBits], kir.At(panel, s.offset))}
	}
	return m.lastWord[panel].value
}

// extract assembles a field in each element of a vector, from the slots at a pointer.
func (m *matmul) extract(panel *kir.Value, pieces []piece, elementBits int) (field *kir.Value) {
	for _, p := range pieces {
		v := m.shiftLeft(m.word(panel, p.slot), p.at-p.shift)
		alone := p.bits == elementBits || elementBits == 32 && p.at == 0 && p.shift+p.bits == p.laneBits
		switch mask := m.mask(p, elementBits); {
		case field != nil:
			field = m.Do(kir.AndOr, v, mask, field)
		case alone:
			field = v
		default:
			field = m.Do(kir.And, v, mask)
		}
	}
	return field
}

func (m *matmul) loadFloat(kind kir.FloatKind, at kir.Addr) *kir.Value {
	if kind == kir.F16 {
		return m.Load(kir.Halves, at)
	}
	return kir.Widen[*kir.Value](m.Builder, kind, m.Load(accessOf[kind.Bits()], at))
}
