package cpu

import (
	"fmt"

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

// input is a word of activations in every lane. The first panel loads it and the others reuse it.
func (m *matmul) input(panel int, at kir.Addr, token int) *kir.Value {
	if panel == 0 {
		m.loaded = append(m.loaded[:token], m.Load(kir.OneWord, at))
	}
	return m.loaded[token]
}
