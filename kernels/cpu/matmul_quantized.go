package cpu

import (
	"math"
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

// fits reports whether registers hold that many accumulators for each output, beside the operands.
func (m *matmul) fits(accumulators int) bool {
	if !m.roomy() {
		return accumulators == 2 && m.Tokens == 1
	}
	return accumulators*m.Panels*m.Tokens+m.Panels+m.Tokens+len(m.pinned)+2 <= m.isa.Vectors
}

// quantizedSums takes exact integer sums over each block, and then one float step for the block.
func (m *matmul) quantizedSums() [][]cell {
	m.scratch = m.Var(m.Arg(argScratch))
	act := kir.ActivationsOf(m.Block)
	m.pinMasks()
	sums := m.cells(m.fits(3), m.zero)
	m.Repeat(m.Arg(argBlocks), func() {
		m.prefetch(m.headWords * vectorBytes)
		groups := m.unpackGroups()
		products := m.cells(m.fits(2), func(i, j int) *kir.Value { return m.biasTerm(groups.scalePairs, i, j, act) })
		m.advance(m.weights, m.headWords*vectorBytes)

		m.Repeat(m.Imm(m.chunks()), func() {
			m.prefetch(m.chunkWords * vectorBytes)
			m.multiplyChunk(products, groups.scales, act)
			m.advance(m.weights, m.chunkWords*vectorBytes)
			m.advance(m.inputs, chunk)
		})

		for i, w := range m.weights {
			scale := m.loadFloat(m.Scale.Kind, kir.At(w, 0))
			var minScale *kir.Value
			if m.MinScale != nil {
				minScale = kir.Apply[*kir.Value](m.Builder, "neg", m.loadFloat(m.MinScale.Kind, kir.At(w, m.floatAt(1))))
			}
			for j, input := range m.inputs {
				t := m.Do(kir.FMul, m.Do(kir.ToFloat, products[i][j].get()), scale)
				if minScale != nil {
					mins := m.timesSums(groups.minPairs[i], kir.At(input, m.groupSums(act)-m.Block))
					t = m.Do(kir.FMA, m.Do(kir.ToFloat, mins), minScale, t)
				}
				sums[i][j].set(m.Do(kir.FMA, t, m.Load(kir.OneWord, kir.At(input, -m.Block)), sums[i][j].get()))
			}
		}
		m.advance(m.weights, m.floatAt(len(m.floats)))
		m.advance(m.inputs, act.Codes)
	})
	return sums
}

func replicate(x uint32, elementBits int) (word uint32) {
	for at := 0; at < 32; at += elementBits {
		word |= x << at
	}
	return word
}

// roomy reports whether there are registers for all panels' partial sums at once. Then the panels
// share each load of activations, and each word of weights is loaded once.
func (m *matmul) roomy() bool { return m.isa.Vectors >= 32 }

func (m *matmul) mask(p piece, elementBits int) *kir.Value {
	bits := replicate((1<<p.bits-1)<<p.at, elementBits)
	if m.pinned[bits] != nil {
		return m.pinned[bits]
	}
	return m.Const(bits)
}

// pinMasks keeps the first few masks of a chunk in registers. Otherwise loads, not arithmetic, set the pace.
func (m *matmul) pinMasks() {
	room := 4
	if !m.roomy() { // a mask takes half of a logical vector's registers
		room = min(room, 2*(m.isa.Vectors-m.Tokens-2)-1)
	}
	m.pinned = map[uint32]*kir.Value{}
	for _, p := range slices.Concat(m.quads...) {
		if mask := m.mask(p, 8); mask.Kind == kir.Splat && p.bits < 8 && len(m.pinned) < room {
			m.pinned[uint32(mask.Imm)] = m.Do(kir.Move, mask)
		}
	}
}

// word loads weights, unless that word is the last that was loaded from its panel.
func (m *matmul) word(at kir.Addr) *kir.Value {
	if last := m.lastWord[at.Base]; last.value == nil || last.offset != at.Offset || !m.roomy() {
		m.lastWord[at.Base] = loadedWord{at.Offset, m.Load(kir.Words, at)}
	}
	return m.lastWord[at.Base].value
}

type loadedWord struct {
	offset int
	value  *kir.Value
}

// extract assembles a field in each element of a vector, from the words at a pointer.
func (m *matmul) extract(words *kir.Value, pieces []piece, elementBits int) (field *kir.Value) {
	for _, p := range pieces {
		v := m.shiftLeft(m.word(kir.At(words, p.word*vectorBytes)), p.at-p.shift)
		switch mask := m.mask(p, elementBits); {
		case field != nil:
			field = m.Do(kir.AndOr, v, mask, field)
		case p.bits < elementBits:
			field = m.Do(kir.And, v, mask)
		default:
			field = v
		}
	}
	return field
}

// pair decodes two of a panel's group integers into the halves of each lane.
func (m *matmul) pair(panel *kir.Value, pieces []piece, ints *kir.Ints) (pair *kir.Value) {
	unused := 16 - ints.Width()
	if first := pieces[0]; ints.Signed && len(pieces) == 1 { // extending the sign also drops its neighbours
		pair = m.word(kir.At(panel, first.word*vectorBytes))
		pair = m.shiftLeft(pair, unused-first.shift)
	} else if pair = m.extract(panel, pieces, 16); ints.Signed {
		pair = m.shiftLeft(pair, unused)
	}
	if ints.Signed {
		pair = m.Do(kir.SarPairs, pair, m.Const(uint32(unused)))
	}
	if ints.Bias != 0 {
		pair = m.Do(kir.AddPairs, pair, m.Const(replicate(uint32(uint16(ints.Bias)), 16)))
	}
	return pair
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

// keep stores a vector in scratch, and returns where.
func (m *matmul) keep(v *kir.Value) kir.Addr {
	at := kir.At(m.scratch, m.reserve(1))
	m.Store(kir.Words, at, v)
	return at
}

// groupIntegers says where in scratch a block's scales and minimums are.
type groupIntegers struct {
	scalePairs, minPairs [][]kir.Addr // for each panel; the scales' only if a bias needs them
	scales               *kir.Value   // a vector for each group and, within that, for each panel
}

// unpackGroups decodes the head of a block.
func (m *matmul) unpackGroups() (g groupIntegers) {
	if m.GroupScales == nil {
		return g
	}
	g.scalePairs, g.minPairs = make([][]kir.Addr, m.Panels), make([][]kir.Addr, m.Panels)
	first := m.reserve(m.groups() * m.Panels)
	for i, panel := range m.weights {
		for p, pieces := range m.scales {
			pair := m.pair(panel, pieces, m.GroupScales)
			if m.bias() != 0 {
				g.scalePairs[i] = append(g.scalePairs[i], m.keep(pair))
			}
			for half := range 2 {
				m.Store(kir.Words, kir.At(m.scratch, first+((2*p+half)*m.Panels+i)*vectorBytes), m.multiplier(pair, half))
			}
		}
		for _, pieces := range m.mins {
			g.minPairs[i] = append(g.minPairs[i], m.keep(m.pair(panel, pieces, m.GroupMins)))
		}
	}
	g.scales = m.Var(m.Do(kir.IntAdd, m.scratch, m.Imm(first)))
	return g
}

// multiplier is one scale of a pair, as wide as the partial sums that it multiplies.
func (m *matmul) multiplier(pair *kir.Value, half int) *kir.Value {
	if m.isa.DotBytes {
		return m.Do(kir.Sar, m.shiftLeft(pair, 16*(1-half)), m.Const(16))
	}
	return m.Do(kir.Twice, pair, m.Const(uint32(half)))
}

func (m *matmul) groupSums(act kir.Activations) int {
	if m.Group == 16 {
		return act.Sums16
	}
	return act.Sums32
}

// timesSums is the sum over a block's groups of an integer times the sum of the group's activations.
func (m *matmul) timesSums(pairs []kir.Addr, sums kir.Addr) (total *kir.Value) {
	for p, pair := range pairs {
		sum := m.Load(kir.OneWord, kir.At(sums.Base, sums.Offset+4*p))
		switch {
		case total == nil:
			total = m.Do(kir.MulPairs, sum, m.Load(kir.Words, pair))
		case m.isa.DotBytes:
			total = m.Do(kir.DotPairs, sum, m.Load(kir.Words, pair), total)
		default:
			total = m.Do(kir.Add, total, m.Do(kir.MulPairs, sum, m.Load(kir.Words, pair)))
		}
	}
	return total
}

// bySign reports whether codes are multiplied as magnitudes, with their signs moved to the
// activations. Without DotBytes, two products of whole bytes would not fit in 16 bits otherwise.
func (m *matmul) bySign() bool { return !m.isa.DotBytes && m.Codes.Width() == 8 }

// bias is what must be added to a code as it is multiplied, to get its value.
func (m *matmul) bias() int {
	top := 1 << (m.Codes.Width() - 1)
	switch {
	case m.Codes.Signed == m.bySign():
		return m.Codes.Bias
	case m.Codes.Signed:
		return m.Codes.Bias - top
	}
	return m.Codes.Bias + top
}

func (m *matmul) biasTerm(scalePairs [][]kir.Addr, i, j int, act kir.Activations) *kir.Value {
	switch {
	case m.bias() == 0:
		return m.Const(0)
	case m.GroupScales == nil:
		return m.Do(kir.MulPairs, m.Load(kir.OneWord, kir.At(m.inputs[j], act.Sums16)), m.Const(replicate(uint32(uint16(m.bias())), 16)))
	}
	return m.Do(kir.Mul, m.timesSums(scalePairs[i], kir.At(m.inputs[j], m.groupSums(act))), m.Const(uint32(m.bias())))
}

// run is the number of quads whose products are summed before a flush: a group's, or as many as 16 bits hold.
func (m *matmul) run() int {
	run, largest := m.Group/quad, 1<<m.Codes.Width()-1
	if m.bySign() {
		largest = 128
	}
	for !m.isa.DotBytes && run*2*largest*127 > math.MaxInt16 {
		run /= 2
	}
	return run
}

func (m *matmul) multiplyChunk(products [][]cell, groupScales *kir.Value, act kir.Activations) {
	together := 1
	if m.roomy() {
		together = m.Panels
	}
	for first := 0; first < len(m.quads); first += m.run() {
		for panel := 0; panel < m.Panels; panel += together {
			m.multiplyRun(products[panel:][:together], panel, first, groupScales, act)
		}
	}
	if groupScales != nil {
		m.Advance(groupScales, m.Imm(chunk/m.Group*m.Panels*vectorBytes))
	}
}

// multiplyRun sums one run of quads for the panels from firstPanel on, and adds it, scaled, to their products.
func (m *matmul) multiplyRun(products [][]cell, firstPanel, firstQuad int, groupScales *kir.Value, act kir.Activations) {
	direct := m.isa.DotBytes && groupScales == nil // nothing comes between a product and the block's sum
	partial := make([][]*kir.Value, len(products))
	for i := range partial {
		partial[i] = make([]*kir.Value, m.Tokens)
		for j := range m.Tokens {
			if direct {
				partial[i][j] = products[i][j].get()
			}
		}
	}
	for q := firstQuad; q < firstQuad+m.run(); q++ {
		m.multiplyQuad(partial, m.weights[firstPanel:][:len(partial)], m.quads[q], act.Codes+quad*q)
	}
	for i := range partial {
		scale := m.Const(replicate(1, 16))
		if groupScales != nil {
			scale = m.Load(kir.Words, kir.At(groupScales, (firstQuad*quad/m.Group*m.Panels+firstPanel+i)*vectorBytes))
		}
		for j, sum := range partial[i] {
			switch {
			case direct:
			case m.isa.DotBytes:
				sum = m.Do(kir.Add, m.Do(kir.Mul, sum, scale), products[i][j].get())
			default:
				sum = m.Do(kir.Add, m.Do(kir.MulPairs, sum, scale), products[i][j].get())
			}
			products[i][j].set(sum)
		}
	}
}

// multiplyQuad adds the products of four weights to each partial sum. A nil sum is zero.
func (m *matmul) multiplyQuad(partial [][]*kir.Value, panels []*kir.Value, pieces []piece, inputOffset int) {
	for i, w := range panels {
		codes := m.extract(w, pieces, 8)
		if m.Codes.Signed != m.bySign() {
			codes = m.Do(kir.Xor, codes, m.Const(replicate(1<<(m.Codes.Width()-1), 8)))
		}
		unsigned := codes
		if m.bySign() {
			unsigned = m.Do(kir.SignBytes, codes, codes)
		}
		for j, input := range m.inputs {
			x, sum := m.input(i, kir.At(input, inputOffset), j), partial[i][j]
			if m.bySign() {
				x = m.Do(kir.SignBytes, x, codes)
			}
			switch {
			case m.isa.DotBytes && sum == nil:
				sum = m.Do(kir.DotBytes, unsigned, x, m.Const(0))
			case m.isa.DotBytes:
				sum = m.Do(kir.DotBytes, unsigned, x, sum)
			case sum == nil:
				sum = m.Do(kir.MulBytes, unsigned, x)
			default:
				sum = m.Do(kir.AddPairs, sum, m.Do(kir.MulBytes, unsigned, x))
			}
			partial[i][j] = sum
		}
	}
}
