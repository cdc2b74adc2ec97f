package cpu

import (
	"fmt"

	"github.com/sinter/sinter/ir/kir"
	"github.com/sinter/sinter/ir/kir/lane"
)

// QuantizeName is the name of the kernel that Quantize builds.
func QuantizeName(block int) string { return fmt.Sprint("quantize_", block) }

// Quantize builds the kernel that turns floats into blocks of int8, laid out as kir.Activations.
//
// Arguments: 0 the floats; 1 the blocks; 2 their number.
func Quantize(block int) *kir.Func {
	b, layout := &kir.Builder{}, kir.ActivationsOf(block)
	from, to := b.Var(b.Arg(0)), b.Var(b.Arg(1))
	b.Repeat(b.Arg(2), func() {
		peak, x := b.Var(b.Const(0)), b.Var(from)
		b.Repeat(b.Imm(block/chunk), func() {
			magnitude := func(i int) *kir.Value {
				return kir.Apply[*kir.Value](b, "abs", b.Load(kir.Words, kir.At(x, i*vectorBytes)))
			}
			b.Set(peak, b.Do(kir.FMax, peak, b.Do(kir.FMax, magnitude(0), magnitude(1))))
			b.Advance(x, b.Imm(2*vectorBytes))
		})
		scale, factor := kir.QuantizeScale[*kir.Value](b, b.Reduce(kir.FMax, peak))
		b.Store(kir.OneWord, kir.At(to, 0), scale)

		codes, sums16, sums32 := b.Var(to), b.Var(to), b.Var(to)
		b.Repeat(b.Imm(block/chunk), func() {
			var sums [2]*kir.Value
			for i := range sums {
				code := b.Do(kir.ToInt, b.Do(kir.FMul, factor, b.Load(kir.Words, kir.At(from, i*vectorBytes))))
				b.Store(kir.Bytes, kir.At(codes, layout.Codes+i*lane.Count), code)
				sums[i] = b.Reduce(kir.Add, code)
				b.Store(kir.OneShort, kir.At(sums16, layout.Sums16+2*i), sums[i])
			}
			if layout.Sums32 > 0 {
				b.Store(kir.OneShort, kir.At(sums32, layout.Sums32), b.Do(kir.Add, sums[0], sums[1]))
			}
			b.Advance(from, b.Imm(2*vectorBytes))
			b.Advance(codes, b.Imm(chunk))
			b.Advance(sums16, b.Imm(4))
			b.Advance(sums32, b.Imm(2))
		})
		b.Advance(to, b.Imm(layout.Bytes))
	})
	return b.Func(QuantizeName(block), fmt.Sprintf("quantizes activations in blocks of %d", block))
}

// NarrowName is the name of the kernel that Narrow builds.
const NarrowName = "narrow"

// Narrow builds the kernel that turns floats into halves, and pads them with zeros to whole vectors.
//
// Arguments: 0 the floats; 1 the halves; 2 their number.
func Narrow() *kir.Func {
	b := &kir.Builder{}
	from, to, left := b.Var(b.Arg(0)), b.Var(b.Arg(1)), b.Var(b.Arg(2))
	b.Repeat(vectorsIn(b, left), func() {
		b.Store(kir.Halves, kir.At(to, 0), kir.WithinHalf[*kir.Value](b, b.LoadMasked(kir.At(from, 0), b.Mask(left))))
		b.Advance(from, b.Imm(vectorBytes))
		b.Advance(to, b.Imm(vectorBytes/2))
		b.Advance(left, b.Imm(-lane.Count))
	})
	return b.Func(NarrowName, "narrows floats to halves")
}

// vectorsIn is the number of vectors that cover n elements.
func vectorsIn(b *kir.Builder, n *kir.Value) *kir.Value {
	return b.Do(kir.IntShr, b.Do(kir.IntAdd, n, b.Imm(lane.Count-1)), b.Imm(4))
}
