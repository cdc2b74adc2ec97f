package cpu

import (
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

const (
	octet    = 8 // weights whose nibbles fill a lane
	flagBits = 0x88888888
)

// gridCodes is a body of indices into a grid. A lookup gives a nibble for each of 8 weights, their
// flags become the nibbles' top bits, and a shuffle turns nibbles into codes.
//
// Flags for single weights lie in a chunk's first word, each in its weight's nibble, with the first octet's
// at the top, so a mask merges them and a shift brings up the next. The chunk's other fields fill whole bytes after that.
type gridCodes struct {
	*kir.Format
	*kir.Grid
	indices, flags, scales [][]piece // of a chunk; a flag that is a parity has no pieces
	chunkBytes             int
}

// nibble is where in a lane a weight of an octet is: the first four low in their bytes, and the others high.
func nibble(weight int) int { return 8*(weight%quad) + 4*(weight/quad) }

func newGridCodes(f *kir.Format) *gridCodes {
	g := &gridCodes{Format: f, Grid: f.Codes.Grid}
	var spare []piece
	if g.FlagSpan == 1 {
		word := slot{0, 32}
		for i := range chunk {
			g.flags = append(g.flags, []piece{{word, nibble(i%octet) + 3 - i/octet, 1, 0}})
			if g.byParity() && i%octet == octet-1 {
				g.flags[i] = nil
			}
		}
		if g.chunkBytes = word.end(); g.byParity() {
			spare = []piece{{slot: word, shift: nibble(octet - 1), bits: 4}}
		}
	}

	indices, flags, scales := chunk/len(g.Points[0]), 0, 0
	widths := slices.Repeat([]int{f.Codes.Width()}, indices)
	if g.FlagSpan > 1 {
		flags = chunk / g.FlagSpan
		widths = append(widths, slices.Repeat([]int{1}, flags)...)
	}
	if f.GroupScales != nil {
		scales = chunk / f.Group()
		widths = append(widths, slices.Repeat([]int{f.GroupScales.Width()}, scales)...)
	}
	all := g.allot(widths, spare)
	g.indices, g.flags, g.scales = all[:indices], append(g.flags, all[indices:][:flags]...), all[indices+flags:]
	return g
}

func (g *gridCodes) byParity() bool { return g.FlagSpan == 1 && g.Flags[octet-1].Width() > 1 }

// allot lays fields end to end in as few new bytes of each lane as can be, and then in the spare bits.
func (g *gridCodes) allot(widths []int, spare []piece) (list [][]piece) {
	needed := 0
	for _, width := range widths {
		needed += width
	}
	for _, p := range spare {
		needed -= p.bits
	}
	var free []piece
	for laneBits := 32; needed > 0; {
		if laneBits-needed >= 8 {
			laneBits /= 2
			continue
		}
		s := slot{g.chunkBytes, laneBits}
		free, g.chunkBytes, needed = append(free, piece{slot: s, bits: laneBits}), s.end(), needed-laneBits
	}
	free = append(free, spare...)
	for _, width := range widths {
		var pieces []piece
		for at := 0; at < width; {
			next := &free[0]
			bits := min(width-at, next.bits)
			pieces, at = append(pieces, piece{next.slot, next.shift, bits, at}), at+bits
			if next.shift, next.bits = next.shift+bits, next.bits-bits; next.bits == 0 {
				free = free[1:]
			}
		}
		list = append(list, pieces)
	}
	return list
}

func (g *gridCodes) bytes() int { return g.Block / chunk * g.chunkBytes }

func (g *gridCodes) place(p *packer) {
	for c := range g.Block / chunk {
		p.spread(g.Codes.Fields[c*len(g.indices):], g.indices, 32)
		p.spread(g.Flags[c*len(g.flags):], g.flags, 32)
		if g.GroupScales != nil {
			p.spread(g.GroupScales.Fields[c*len(g.scales):], g.scales, 32)
		}
		p.base += g.chunkBytes
	}
}

func (g *gridCodes) tables(m *matmul) (points, levels *kir.Value) {
	words := make([]uint32, len(g.Points))
	for i, point := range g.Points {
		for weight, level := range point {
			words[i] |= uint32(level) << nibble(weight)
		}
	}
	byNibble := make([]int8, 16)
	if copy(byNibble, g.Codes.Levels); g.Flags != nil {
		copy(byNibble[8:], g.Codes.Levels[len(g.Codes.Levels)/2:])
	}
	return m.Table(words), m.Pin(m.levelTable(byNibble))
}

// expand takes out all indices before it looks any up, since reading one back at once would wait for its store.
func (g *gridCodes) expand(m *matmul) {
	eachChunk := func(body func(panel int, records *kir.Value)) {
		records := m.cursor(m.records.first)
		m.Repeat(m.Imm(g.Block/chunk), func() {
			for i := range m.weights {
				body(i, records)
			}
			m.advance(m.weights, g.chunkBytes)
			m.Advance(records, m.Imm(m.chunkRecordBytes()))
		})
	}
	eachChunk(func(panel int, records *kir.Value) {
		for i, pieces := range g.indices { // each octet's lie where its two quads will
			at := kir.At(records, m.codesAt(panel, i*len(g.Points[0])/quad))
			m.Store(kir.Words, at, m.extract(m.weights[panel], pieces, 32))
		}
		if g.GroupScales != nil {
			g.expandScales(m, panel, records)
		}
	})
	m.advance(m.weights, -g.bytes())
	points, levels := g.tables(m)
	lowNibbles := m.Pin(m.Const(0x0f0f0f0f))
	m.Advance(m.ahead, m.Imm(g.bytes())) // the first loop reads a block in a burst, so the slow one fetches the next
	eachChunk(func(panel int, records *kir.Value) {
		if panel == 0 {
			m.prefetch(g.chunkBytes)
		}
		g.expandCodes(m, panel, records, points, levels, lowNibbles)
	})

	if g.GroupScales == nil {
		return
	}
	for i := range m.weights {
		for c := range g.Block / chunk {
			m.kept[i].scalePairs = append(m.kept[i].scalePairs, kir.At(m.scratch, m.records.first+c*m.chunkRecordBytes()+m.pairAt(i)))
		}
	}
}

func (g *gridCodes) expandCodes(m *matmul, panel int, records, points, levels, lowNibbles *kir.Value) {
	var flags *kir.Value
	if g.Flags != nil {
		flags = m.Var(g.chunkFlags(m, m.weights[panel]))
	}
	octets := m.Var(records)
	m.Repeat(m.Imm(chunk/octet), func() {
		at := func(q int) kir.Addr { return kir.At(octets, m.codesAt(panel, q)) }
		nibbles := m.Lookup(points, at(0))
		if len(g.Points[0]) == quad {
			nibbles = m.Do(kir.Or, nibbles, m.shiftLeft(m.Lookup(points, at(1)), 4))
		}
		if flags != nil {
			nibbles = m.Do(kir.AndOr, flags, m.Const(flagBits), nibbles)
			m.Set(flags, m.Do(kir.Add, flags, flags))
		}
		for q := range 2 {
			m.Store(kir.Words, at(q), m.Do(kir.LookupBytes, levels, m.Do(kir.And, m.shiftLeft(nibbles, -4*q), lowNibbles)))
		}
		m.Advance(octets, m.Imm(2*vectorBytes))
	})
}

// chunkFlags gives a flag for each weight of a chunk, as they would lie if all were stored.
func (g *gridCodes) chunkFlags(m *matmul, panel *kir.Value) (flags *kir.Value) {
	if g.FlagSpan > 1 {
		octets := g.FlagSpan / octet
		for i, pieces := range g.flags {
			everywhere := m.Do(kir.Sar, m.shiftLeft(m.word(panel, pieces[0].slot), 31-pieces[0].shift), m.Const(31))
			own := m.Const(replicate((1<<octets-1)<<(4-octets*(i+1)), 4))
			if flags == nil {
				flags = m.Do(kir.And, everywhere, own)
			} else {
				flags = m.Do(kir.AndOr, everywhere, own, flags)
			}
		}
		return flags
	}
	if flags = m.Load(kir.Words, kir.At(panel, 0)); !g.byParity() {
		return flags
	}
	const parityBits = 0xf << 28
	stored := m.Do(kir.And, flags, m.Const(1<<32-1-parityBits))
	folded := stored
	for _, distance := range []int{16, 8, 4} {
		folded = m.Do(kir.Xor, folded, m.shiftLeft(folded, distance))
	}
	return m.Do(kir.AndOr, folded, m.Const(parityBits), stored)
}

// expandScales stores a chunk's scales, and for the bias the pair of those of its two halves.
func (g *gridCodes) expandScales(m *matmul, panel int, records *kir.Value) {
	both := slices.Concat(g.scales[0], raised(g.scales[len(g.scales)-1], 16))
	pair := m.pairValue(m.extract(m.weights[panel], raised(both, g.GroupScales.Shift), 32), 0, g.GroupScales)
	m.Store(kir.Words, kir.At(records, m.pairAt(panel)), pair)
	for half := range g.scales {
		m.Store(kir.Words, kir.At(records, m.scaleAt(panel, half)), m.multiplier(pair, half))
	}
}
