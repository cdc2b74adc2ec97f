package cpu

import (
	"math"

	"github.com/sinter/sinter/ir/kir"
)

// This file decodes the head of a block into scratch, where the loops over its weights find it.

// kept says where in scratch one panel's block has what it has once.
type kept struct {
	scale, offset           kir.Addr
	scalePairs, offsetPairs []kir.Addr // the scales' only if a bias needs them
}

// records are what changes from chunk to chunk. Each chunk has one for each panel, of vectors: its
// scales, and then, if the body is expanded, a pair of them and its quads.
type records struct {
	first           int // in scratch
	scales, vectors int
}

func (m *matmul) reserveRecords(expanded bool) {
	if m.Group() < m.Block {
		m.records.scales = chunk / m.Group()
	}
	if m.records.vectors = m.records.scales; expanded {
		m.records.vectors += 1 + chunk/quad
	}
	m.records.first = m.reserve(m.Block / chunk * m.Panels * m.records.vectors)
}

func (m *matmul) chunkRecordBytes() int    { return m.Panels * m.records.vectors * vectorBytes }
func (m *matmul) scaleAt(panel, i int) int { return (panel*m.records.vectors + i) * vectorBytes }
func (m *matmul) pairAt(panel int) int     { return m.scaleAt(panel, m.records.scales) }
func (m *matmul) codesAt(panel, q int) int { return m.scaleAt(panel, m.records.scales+1+q) }

// groupAt is the place of the scale of one of the block's groups.
func (m *matmul) groupAt(panel, group int) kir.Addr {
	chunkAt := m.records.first + group/m.records.scales*m.chunkRecordBytes()
	return kir.At(m.scratch, chunkAt+m.scaleAt(panel, group%m.records.scales))
}

func (m *matmul) unpackHead() {
	m.prefetch(m.headBytes)
	m.kept = make([]kept, m.Panels)
	for i := range m.kept {
		m.kept[i].scale, m.kept[i].offset = m.spot(), m.spot()
	}
	if m.eitherHalf() {
		m.unpackFloats(kir.F16, kir.F16)
		m.If(m.Var(m.Arg(argBF16)), func() { m.unpackFloats(kir.BF16, kir.BF16) })
	} else if m.Offset != nil {
		m.unpackFloats(m.Scale.Kind, m.Offset.Kind)
	} else {
		m.unpackFloats(m.Scale.Kind, m.Scale.Kind)
	}
	for i := range m.weights {
		m.unpackGroups(i)
	}
	m.advance(m.weights, m.headBytes)
}

func (m *matmul) unpackFloats(scale, offset kir.FloatKind) {
	times := func(x *kir.Value, factor float32) *kir.Value {
		if factor == 1 {
			return x
		}
		return m.Do(kir.FMul, x, m.Const(math.Float32bits(factor)))
	}
	for i, panel := range m.weights {
		for g, s := range m.scaleSlots {
			x, to := times(m.loadFloat(scale, kir.At(panel, s.offset)), m.Scale.Factor), m.kept[i].scale
			if m.Elements != nil {
				x = times(x, kir.E4M3Unit)
			}
			if len(m.scaleSlots) > 1 {
				to = m.groupAt(i, g)
			}
			m.Store(kir.Words, to, x)
		}
		if m.Offset != nil {
			m.Store(kir.Words, m.kept[i].offset, times(m.loadFloat(offset, kir.At(panel, m.offsetSlot.offset)), m.Offset.Factor))
		}
	}
}

func (m *matmul) unpackGroups(panel int) {
	k := &m.kept[panel]
	for p, pieces := range m.scalePairs {
		pair := m.pair(m.weights[panel], pieces, m.GroupScales)
		if m.bias() != 0 {
			k.scalePairs = append(k.scalePairs, m.keep(pair))
		}
		for half := range 2 {
			m.Store(kir.Words, m.groupAt(panel, 2*p+half), m.multiplier(pair, half))
		}
	}
	for _, pieces := range m.offsetPairs {
		k.offsetPairs = append(k.offsetPairs, m.keep(m.pair(m.weights[panel], pieces, m.GroupOffsets)))
	}
}

// pair decodes two of a panel's group integers into the halves of each lane.
func (m *matmul) pair(panel *kir.Value, pieces []piece, ints *kir.Ints) *kir.Value {
	if first := pieces[0]; ints.Signed && len(pieces) == 1 { // extending the sign also drops its neighbours
		return m.pairValue(m.word(panel, first.slot), first.shift, ints)
	}
	return m.pairValue(m.extract(panel, raised(pieces, ints.Shift), 16), 0, ints)
}

// pairValue gives two fields their sign and bias. Signed ones may lie at a shift in their halves.
func (m *matmul) pairValue(pair *kir.Value, shift int, ints *kir.Ints) *kir.Value {
	if unused := 16 - ints.Width(); ints.Signed {
		pair = m.Do(kir.SarPairs, m.shiftLeft(pair, unused-shift), m.Const(uint32(unused)))
	}
	if ints.Bias != 0 {
		pair = m.Do(kir.AddPairs, pair, m.twice(ints.Bias))
	}
	return pair
}

func (m *matmul) twice(n int) *kir.Value { return m.Const(replicate(uint32(uint16(n)), 16)) }

// multiplier is one scale of a pair, in the form that the partial sums are multiplied by.
func (m *matmul) multiplier(pair *kir.Value, half int) *kir.Value {
	switch {
	case !m.isa.DotBytes:
		return m.Do(kir.Twice, pair, m.Const(uint32(half)))
	case !m.shortPartials():
		return m.Do(kir.Sar, m.shiftLeft(pair, 16*(1-half)), m.Const(16))
	case half == 0:
		return m.Do(kir.And, pair, m.Const(0xffff))
	}
	return m.shiftLeft(pair, -16)
}
