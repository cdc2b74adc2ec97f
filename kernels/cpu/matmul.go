package cpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

// The arguments of a matmul kernel.
const (
	argWeights = iota
	argPanelStride
	argInput
	argInputStride // from one token to the next
	argOutput
	argOutputPanelStride
	argOutputTokenStride
	argBlocks
	argScratch
	argAhead // how many bytes ahead to prefetch weights
)

// MatmulName is the name of the kernel that Matmul builds.
func MatmulName(f *kir.Format, t Tile) string {
	return fmt.Sprintf("matmul_%s_%dx%d", f.Name, t.Panels, t.Tokens)
}

// Tiles lists the tiles that a format has kernels for.
func (isa ISA) Tiles(f *kir.Format) []Tile {
	if f.Quantized() {
		return isa.Quantized
	}
	return isa.Float
}

// Matmul builds the kernel for one tile of a product with packed weights.
func Matmul(isa ISA, f *kir.Format, t Tile) *kir.Func {
	m := &matmul{Builder: &kir.Builder{}, layout: layoutOf(f), Tile: t, isa: isa, lastWord: map[*kir.Value]loadedWord{}}
	m.weights, m.inputs = m.pointers(t.Panels, argWeights, argPanelStride), m.pointers(t.Tokens, argInput, argInputStride)
	m.ahead = m.Var(m.Arg(argAhead))
	sums := m.floatSums
	if f.Quantized() {
		sums = m.quantizedSums
	}
	results := sums()

	token := m.Var(m.Arg(argOutput))
	for j := range t.Tokens {
		out := m.Var(token)
		for i := range t.Panels {
			m.Store(kir.Words, kir.At(out, 0), results[i][j].get())
			m.Advance(out, m.Arg(argOutputPanelStride))
		}
		m.Advance(token, m.Arg(argOutputTokenStride))
	}
	return m.Func(MatmulName(f, t), fmt.Sprintf("multiplies %d rows of %s by %d tokens", 16*t.Panels, f.Name, t.Tokens))
}

type matmul struct {
	*kir.Builder
	*layout
	Tile
	isa ISA

	weights, inputs []*kir.Value // a pointer for each panel and for each token
	ahead, scratch  *kir.Value
	scratchUsed     int
	pinned          map[uint32]*kir.Value
	lastWord        map[*kir.Value]loadedWord // by panel
	loaded          []*kir.Value
}

func (m *matmul) pointers(n, first, stride int) []*kir.Value {
	list := []*kir.Value{m.Var(m.Arg(first))}
	for i := 1; i < n; i++ {
		list = append(list, m.Var(list[i-1]))
		m.Advance(list[i], m.Arg(stride))
	}
	return list
}

func (m *matmul) advance(pointers []*kir.Value, bytes int) {
	clear(m.lastWord)
	for _, p := range pointers {
		m.Advance(p, m.Imm(bytes))
	}
}

func (m *matmul) prefetch(bytes int) {
	for _, w := range m.weights {
		for line := 0; line < bytes; line += vectorBytes {
			m.Prefetch(kir.Addr{Base: w, Index: m.ahead, Offset: line})
		}
	}
}

// reserve returns the offset of n vectors of scratch.
func (m *matmul) reserve(n int) int {
	m.scratchUsed += n * vectorBytes
	return m.scratchUsed - n*vectorBytes
}

// cell is an accumulator: in a register where there are enough, and otherwise in scratch.
type cell struct {
	get func() *kir.Value
	set func(*kir.Value)
}

// cells makes an accumulator for each panel and token.
func (m *matmul) cells(inRegisters bool, initial func(i, j int) *kir.Value) [][]cell {
	grid := make([][]cell, m.Panels)
	for i := range grid {
		for j := range m.Tokens {
			if inRegisters {
				v := m.Var(initial(i, j))
				grid[i] = append(grid[i], cell{func() *kir.Value { return v }, func(x *kir.Value) { m.Set(v, x) }})
				continue
			}
			at := kir.At(m.scratch, m.reserve(1))
			grid[i] = append(grid[i], cell{func() *kir.Value { return m.Load(kir.Words, at) }, func(x *kir.Value) { m.Store(kir.Words, at, x) }})
			grid[i][j].set(initial(i, j))
		}
	}
	return grid
}

func (m *matmul) zero(_, _ int) *kir.Value { return m.Const(0) }

func (m *matmul) loadFloat(kind kir.FloatKind, at kir.Addr) *kir.Value {
	switch kind {
	case kir.F16:
		return m.Load(kir.Halves, at)
	case kir.BF16:
		return m.Do(kir.Shl, m.Load(kir.Shorts, at), m.Const(16))
	}
	return m.Load(kir.Words, at)
}

func (m *matmul) floatSums() [][]cell {
	sums, k := m.cells(true, m.zero), m.Var(m.Imm(0))
	m.Repeat(m.Arg(argBlocks), func() {
		m.prefetch(1)
		for i, panel := range m.weights {
			w := m.loadFloat(m.Scale.Kind, kir.At(panel, 0))
			for j, input := range m.inputs {
				sums[i][j].set(m.Do(kir.FMA, w, m.input(i, kir.Addr{Base: input, Index: k}, j), sums[i][j].get()))
			}
		}
		m.advance(m.weights, m.floatAt(1))
		m.Advance(k, m.Imm(4))
	})
	return sums
}

// fits reports whether registers hold that many accumulators for each output, beside the operands.
func (m *matmul) fits(accumulators int) bool {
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
		scalePairs, minPairs := m.unpackPairs(m.scales, m.GroupScales), m.unpackPairs(m.mins, m.GroupMins)
		groupScales := m.spreadScales(scalePairs)
		products := m.cells(m.fits(2), func(i, j int) *kir.Value { return m.biasTerm(scalePairs, i, j, act) })
		m.advance(m.weights, m.headWords*vectorBytes)

		m.Repeat(m.Imm(m.chunks()), func() {
			m.prefetch(m.chunkWords * vectorBytes)
			m.multiplyChunk(products, groupScales, act)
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
					mins := m.timesSums(minPairs[i], kir.At(input, m.groupSums(act)-m.Block))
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

// roomy reports whether there are registers to keep masks and words in, which saves loading them again.
func (m *matmul) roomy() bool { return m.isa.Vectors >= 32 }

func (m *matmul) mask(p piece, elementBits int) *kir.Value {
	bits := replicate((1<<p.bits-1)<<p.at, elementBits)
	if m.pinned[bits] != nil {
		return m.pinned[bits]
	}
	return m.Const(bits)
}

// pinMasks keeps the first few masks of a chunk in registers.
func (m *matmul) pinMasks() {
	m.pinned = map[uint32]*kir.Value{}
	for _, p := range slices.Concat(m.quads...) {
		if mask := m.mask(p, 8); m.roomy() && mask.Kind == kir.Splat && p.bits < 8 && len(m.pinned) < 4 {
			m.pinned[uint32(mask.Imm)] = m.Var(mask)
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
		v := m.word(kir.At(words, p.word*vectorBytes))
		if p.shift > p.at {
			v = m.Do(kir.Shr, v, m.Const(uint32(p.shift-p.at)))
		} else if p.shift < p.at {
			v = m.Do(kir.Shl, v, m.Const(uint32(p.at-p.shift)))
		}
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

// unpackPairs decodes each panel's group integers into scratch, two to a lane, and returns where they are.
func (m *matmul) unpackPairs(list [][]piece, ints *kir.Ints) (pairs [][]kir.Addr) {
	for _, w := range m.weights {
		var panel []kir.Addr
		for _, pieces := range list {
			pair := m.extract(w, pieces, 16)
			if unused := m.Const(uint32(16 - ints.Width())); ints.Signed {
				pair = m.Do(kir.SarPairs, m.Do(kir.Shl, pair, unused), unused)
			}
			if ints.Bias != 0 {
				pair = m.Do(kir.AddPairs, pair, m.Const(replicate(uint32(uint16(ints.Bias)), 16)))
			}
			panel = append(panel, kir.At(m.scratch, m.reserve(1)))
			m.Store(kir.Words, panel[len(panel)-1], pair)
		}
		pairs = append(pairs, panel)
	}
	return pairs
}

// spreadScales gives each group's scale a vector of its own, in the form that flush multiplies by.
// It returns a pointer to the first group's scale for the first panel; the other panels' follow it.
func (m *matmul) spreadScales(pairs [][]kir.Addr) *kir.Value {
	if m.GroupScales == nil {
		return nil
	}
	first := m.reserve(m.groups() * m.Panels)
	sixteen := m.Const(16)
	for i, panel := range pairs {
		for p, at := range panel {
			pair := m.Load(kir.Words, at)
			for half := range 2 {
				var scale *kir.Value
				switch {
				case m.isa.DotBytes && half == 0:
					scale = m.Do(kir.Sar, m.Do(kir.Shl, pair, sixteen), sixteen)
				case m.isa.DotBytes:
					scale = m.Do(kir.Sar, pair, sixteen)
				case half == 0:
					scale = m.Do(kir.Or, m.Do(kir.Shl, pair, sixteen), m.Do(kir.And, pair, m.Const(0xffff)))
				default:
					scale = m.Do(kir.Or, m.Do(kir.Shr, pair, sixteen), m.Do(kir.And, pair, m.Const(0xffff0000)))
				}
				m.Store(kir.Words, kir.At(m.scratch, first+((2*p+half)*m.Panels+i)*vectorBytes), scale)
			}
		}
	}
	return m.Var(m.Do(kir.IntAdd, m.scratch, m.Imm(first)))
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
	direct := m.isa.DotBytes && groupScales == nil // nothing comes between a product and the block's sum
	for first := 0; first < len(m.quads); first += m.run() {
		partial := make([][]*kir.Value, m.Panels)
		for i := range partial {
			partial[i] = make([]*kir.Value, m.Tokens)
			for j := range m.Tokens {
				if direct {
					partial[i][j] = products[i][j].get()
				}
			}
		}
		for q := first; q < first+m.run(); q++ {
			m.multiplyQuad(partial, m.quads[q], act.Codes+quad*q)
		}
		for i := range partial {
			scale := m.Const(replicate(1, 16))
			if groupScales != nil {
				scale = m.Load(kir.Words, kir.At(groupScales, (first*quad/m.Group*m.Panels+i)*vectorBytes))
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
	if groupScales != nil {
		m.Advance(groupScales, m.Imm(chunk/m.Group*m.Panels*vectorBytes))
	}
}

// multiplyQuad adds the products of four weights to each partial sum. A nil sum is zero.
func (m *matmul) multiplyQuad(partial [][]*kir.Value, pieces []piece, inputOffset int) {
	for i, w := range m.weights {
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

// input is a word of activations in every lane. The first panel loads it and the others reuse it.
func (m *matmul) input(panel int, at kir.Addr, token int) *kir.Value {
	if panel == 0 {
		m.loaded = append(m.loaded[:token], m.Load(kir.OneWord, at))
	}
	return m.loaded[token]
}
