package cpu

import (
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

// smallFloats is a body of E4M3. A shift and a mask make halves of them, which the processor widens
// as it loads. Going straight to floats would pass through subnormals, which some processors trap on.
//
// Four weights take two vectors of 16 bits a lane, the first two in the high bytes. So the two can be
// treated as one, and each byte position gives two whole vectors of halves, in order.
type smallFloats struct{ *kir.Format }

const halvesBytes = vectorBytes / 2

func (s smallFloats) bytes() int { return s.Block / quad * vectorBytes }

func (s smallFloats) place(p *packer) {
	for weights := range slices.Chunk(s.Elements.Fields, quad) {
		for i, field := range weights {
			p.put(field, []piece{{slot: slot{i % 2 * halvesBytes, 16}, bits: 8}}, 8-i/2*8)
		}
		p.base += vectorBytes
	}
}

// sums is the chain of floatSums, over the weights as they decode.
func (s smallFloats) sums(m *matmul) [][]cell {
	const panelBytes = chunk * halvesBytes
	sums, halves := m.cells(true, m.zero), m.reserve(m.Panels*panelBytes/vectorBytes)
	m.Repeat(m.Arg(argBlocks), func() {
		m.unpackHead()
		m.Repeat(m.narrowBlocks(), func() {
			to := m.cursor(halves)
			m.Repeat(m.Imm(chunk/quad), func() {
				m.prefetch(vectorBytes)
				for i, panel := range m.weights {
					word := m.Load(kir.Words, kir.At(panel, 0))
					for k := range 2 {
						moved := m.Do(kir.SarPairs, m.shiftLeft(word, 8*k), m.Const(1)) // a half's exponent has one more bit
						m.Store(kir.Words, kir.At(to, i*panelBytes+k*vectorBytes), m.Do(kir.And, moved, m.Const(0xbf80bf80)))
					}
				}
				m.advance(m.weights, vectorBytes)
				m.Advance(to, m.Imm(2*vectorBytes))
			})
			from := m.cursor(halves)
			m.Repeat(m.Imm(chunk), func() {
				for i := range m.weights {
					w := m.Do(kir.FMul, m.Load(kir.Halves, kir.At(from, i*panelBytes)), m.Load(kir.Words, m.kept[i].scale))
					for j, input := range m.inputs {
						sums[i][j].set(m.Do(kir.FMA, w, m.input(i, kir.At(input, 0), j), sums[i][j].get()))
					}
				}
				m.advance(m.inputs, 4)
				m.Advance(from, m.Imm(halvesBytes))
			})
		})
	})
	return sums
}
