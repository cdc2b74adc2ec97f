package cpu

import "github.com/sinter/sinter/ir/kir"

// PackName is the name of the kernel that Pack builds.
const PackName = "pack"

// Pack builds the kernel that turns 16 rows of any format into a panel, by the terms of its Packing.
//
// Arguments: 0 the first row; 1 a vector of each row's byte offset; 2 bytes in a block; 3 words
// that cover a block; 4 the panel; 5 bytes in its block; 6 blocks; 7 scratch; 8 the terms, those for
// bytes first, then shorts and words; 9 to 11 their counts. A term is six 64-bit integers: byte offsets from
// and to, the shifts right and left, the mask, and all ones if it adds to the term before it.
func Pack() *kir.Func {
	b := &kir.Builder{}
	source, panel := b.Var(b.Arg(0)), b.Var(b.Arg(4))
	rows := b.Var(b.Load(kir.Words, kir.At(b.Var(b.Arg(1)), 0)))
	scratch := b.Var(b.Arg(7))
	b.Repeat(b.Arg(6), func() {
		from, to := b.Var(source), b.Var(scratch)
		b.Repeat(b.Arg(3), func() {
			b.Store(kir.Words, kir.At(to, 0), b.Gather(kir.At(from, 0), rows))
			b.Advance(from, b.Imm(4))
			b.Advance(to, b.Imm(vectorBytes))
		})
		term, word := b.Var(b.Arg(8)), b.Var(b.Const(0))
		for i, how := range []kir.Access{kir.Bytes, kir.Shorts, kir.Words} {
			b.Repeat(b.Arg(9+i), func() {
				field := func(i int) *kir.Value { return b.Load(kir.OneWord, kir.At(term, 8*i)) }
				bits := b.Load(kir.Words, kir.Addr{Base: scratch, Index: b.LoadInt(kir.At(term, 0))})
				bits = b.Do(kir.And, b.Do(kir.Shl, b.Do(kir.Shr, bits, field(2)), field(3)), field(4))
				b.Set(word, b.Do(kir.Or, b.Do(kir.And, word, field(5)), bits))
				b.Store(how, kir.Addr{Base: panel, Index: b.LoadInt(kir.At(term, 8))}, word)
				b.Advance(term, b.Imm(48))
			})
		}
		b.Advance(source, b.Arg(2))
		b.Advance(panel, b.Arg(5))
	})
	return b.Func(PackName, "packs 16 rows into a panel")
}
