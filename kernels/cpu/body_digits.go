package cpu

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

// digitCodes is a body of bytes that are fractions, whose digits are the codes. Multiplying a word of
// them by the radix brings out a quad, and leaves the fractions of the next.
type digitCodes struct {
	radix int
	words []digitWord
}

type digitWord struct {
	bytes  []kir.Field
	digits []digit
}

// digit says which quad of the block a word's digits at a place are.
type digit struct{ place, quad int }

func newDigitCodes(f *kir.Format) *digitCodes {
	c, known := &digitCodes{radix: f.Codes.Radix}, map[string]int{}
	for q := range f.Block / quad {
		bytes := f.Codes.Fields[quad*q:][:quad]
		i, ok := known[fmt.Sprint(bytes)]
		if !ok {
			i, known[fmt.Sprint(bytes)] = len(c.words), len(c.words)
			c.words = append(c.words, digitWord{bytes: bytes})
		}
		c.words[i].digits = append(c.words[i].digits, digit{f.Codes.Places[quad*q], q})
	}
	for _, w := range c.words {
		slices.SortStableFunc(w.digits, func(a, b digit) int { return a.place - b.place })
	}
	return c
}

func (c *digitCodes) bytes() int { return len(c.words) * vectorBytes }

func (c *digitCodes) place(p *packer) {
	for i, w := range c.words {
		p.spread(w.bytes, [][]piece{{{slot: slot{i * vectorBytes, 32}, bits: 8}}}, 8)
	}
}

// follows reports whether each of a word's quads is the next in the same chunk after the other word's.
func (w digitWord) follows(other digitWord) bool {
	return slices.EqualFunc(w.digits, other.digits, func(a, b digit) bool {
		return a.place == b.place && a.quad == b.quad+1 && a.quad%(chunk/quad) > 0
	})
}

// expand has a loop for each run of words that follow each other.
func (c *digitCodes) expand(m *matmul) {
	fractions := m.Pin(m.Const(0x00ff00ff))
	for words := c.words; len(words) > 0; {
		run := 1
		for run < len(words) && words[run].follows(words[run-1]) {
			run++
		}
		records := m.cursor(m.records.first)
		m.Repeat(m.Imm(run), func() {
			m.prefetch(vectorBytes)
			for i := range m.weights {
				c.expandWord(m, i, words[0].digits, fractions, records)
			}
			m.advance(m.weights, vectorBytes)
			m.Advance(records, m.Imm(vectorBytes))
		})
		words = words[run:]
	}
}

// expandWord takes the even and the odd bytes apart, so that each has a byte above it for its digit.
func (c *digitCodes) expandWord(m *matmul, panel int, digits []digit, fractions, records *kir.Value) {
	even := m.Load(kir.Words, kir.At(m.weights[panel], 0))
	odd, taken := m.shiftLeft(even, -8), 0
	for _, d := range digits {
		for ; taken <= d.place; taken++ {
			even = m.Do(kir.Mul, m.Do(kir.And, even, fractions), m.Const(uint32(c.radix)))
			odd = m.Do(kir.Mul, m.Do(kir.And, odd, fractions), m.Const(uint32(c.radix)))
		}
		codes := m.Do(kir.AndOr, odd, m.Const(0xff00ff00), m.Do(kir.SarPairs, even, m.Const(8)))
		const perChunk = chunk / quad
		m.Store(kir.Words, kir.At(records, d.quad/perChunk*m.chunkRecordBytes()+m.codesAt(panel, d.quad%perChunk)), codes)
	}
}
