package dsl

import (
	"math"
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

const (
	formOfValue = "the value must be `scale * [group scale *] code [+ offset [* group offset]]`, `scale * e4m3`, or one float"
	maxBias     = 128
)

// normalForm fills in a format from the value of each weight, and refuses what no kernel can be made for.
func (d *declaration) normalForm(f *kir.Format, weights [][]product) {
	f.Block, f.Bytes = len(weights), d.bits/8
	if d.bits%8 != 0 {
		d.fail("the block has %d bits; pad it to whole bytes", d.bits)
	}
	alike := func(a, b product) bool {
		return a.factor == b.factor && len(a.floats) == len(b.floats) && len(a.ints) == len(b.ints)
	}
	first := weights[0]
	if slices.ContainsFunc(weights, func(w []product) bool { return !slices.EqualFunc(w, first, alike) }) {
		d.fail("the value must have the same form for every weight of a block")
	}
	floats := func(term, i int) *kir.Floats {
		return d.floats(column(weights, func(w []product) floatField { return w[term].floats[i] }), first[term].factor)
	}
	ints := func(term, i int) []integer {
		return column(weights, func(w []product) integer { return w[term].ints[i] })
	}

	switch factors := len(first[0].ints); {
	case len(first) == 1 && factors == 0 && len(first[0].floats) == 2:
		f.Elements = floats(0, 1)
		f.Elements.Factor = 1
	case len(first) > 2 || len(first[0].floats) != 1 || factors > 2:
		d.fail(formOfValue)
	case factors == 2:
		f.GroupScales = d.groups(ints(0, 0))
		fallthrough
	case factors == 1:
		f.Codes = d.codes(ints(0, factors-1))
	}
	f.Scale = floats(0, 0)
	if len(first) == 2 {
		if !f.Quantized() || len(first[1].floats) != 1 || len(first[1].ints) != len(first[0].ints)-1 {
			d.fail(formOfValue)
		}
		if f.Offset = floats(1, 0); f.GroupScales != nil {
			f.GroupOffsets = d.groups(ints(1, 0))
		}
	}
	d.checkSizes(f)
}

func (d *declaration) checkSizes(f *kir.Format) {
	require := func(ok bool, message string) {
		if !ok {
			d.fail("%s", message)
		}
	}
	if f.Codes == nil && f.Elements == nil {
		require(f.Block == 1 && f.Scale.Factor == 1 && f.Scale.Kind.Bits() == 8*f.Bytes && f.Bytes > 1, "a plain float is a block of one f32, f16 or bf16")
		return
	}
	wide, oneScale := f.Block == kir.WideBlock, f.Span() == f.Block
	require(slices.Contains([]int{32, 64, 128, 256}, f.Block), "a block has 32, 64, 128 or 256 weights")
	require(f.Scale.Kind != kir.E4M3 && (f.Offset == nil || f.Offset.Kind.Bits() > 8), "a scale cannot be e4m3, and an offset is f32, f16 or bf16")
	require(oneScale || f.Quantized() && !wide && f.Offset == nil && f.Span() == 16,
		"a block has one float scale; under 256 codes with no offset may have one for each 16")
	require(f.Offset == nil || len(f.Offset.Fields) == 1, "a block has one float offset")
	require(f.Elements == nil || f.Elements.Kind == kir.E4M3 && len(f.Elements.Fields) == f.Block, "scaled floats are one e4m3 for each weight")
	require(f.GroupScales == nil || wide && (f.Group() == 16 || f.Group() == 32), "group scales need a block of 256, in groups of 16 or 32")
	require(f.GroupOffsets == nil || len(f.GroupOffsets.Fields) == len(f.GroupScales.Fields), "group offsets need the groups of the scales")
	if c := f.Codes; c != nil {
		require(c.Grid == nil || wide && f.GroupOffsets == nil, "a grid needs a block of 256, with no group offsets")
		require(c.Radix == 0 || wide && f.GroupScales == nil, "digits need a block of 256, with no groups")
	}
}

func column[Row, T any](rows []Row, pick func(Row) T) []T {
	list := make([]T, len(rows))
	for i, row := range rows {
		list[i] = pick(row)
	}
	return list
}

// shared takes each weight's bits, and returns a field for each run of neighbours that have the same.
func (d *declaration) shared(bits [][]int) (fields []kir.Field) {
	span := slices.IndexFunc(bits, func(own []int) bool { return !slices.Equal(own, bits[0]) })
	if span < 0 {
		span = len(bits)
	}
	for i, own := range bits {
		if len(bits)%span != 0 || !slices.Equal(own, bits[i/span*span]) {
			d.fail("the weights that share a number must be neighbours, in runs of one length")
		}
		if i%span == 0 {
			fields = append(fields, kir.FieldOf(own))
		}
	}
	return fields
}

func (d *declaration) floats(list []floatField, factor float64) *kir.Floats {
	if slices.ContainsFunc(list, func(f floatField) bool { return f.kind != list[0].kind }) {
		d.fail("the block's floats must be alike")
	}
	if size := math.Abs(factor); !(size >= 0x1p-32 && size <= 0x1p32) {
		d.fail("a constant factor must be from 2^-32 to 2^32 in size")
	}
	return &kir.Floats{Kind: list[0].kind, Fields: d.shared(column(list, func(f floatField) []int { return f.bits })), Factor: float32(factor)}
}

// alike returns what a block's integers have in common, and the bits of each.
func (d *declaration) alike(list []integer) (kir.Ints, [][]int) {
	first := list[0]
	_, shift := first.unshifted()
	bits := column(list, func(n integer) []int {
		own, ownShift := n.unshifted()
		if len(n.bits) != len(first.bits) || ownShift != shift || n.signed != first.signed || n.bias != first.bias || n.grid != first.grid ||
			n.radix != first.radix || !slices.Equal(n.levels, first.levels) || (n.flag == nil) != (first.flag == nil) {
			d.fail("the block's integers must be alike")
		}
		if n.parity || slices.Contains(own, zeroBit) || n.grid == nil && len(n.bits) > 8 || n.signed && shift > 0 || max(n.bias, -n.bias) > maxBias {
			d.fail("an integer must be a field of up to 8 bits with no gaps, plus at most %d", maxBias)
		}
		return own
	})
	return kir.Ints{Signed: first.signed, Shift: shift, Bias: first.bias}, bits
}

func (d *declaration) groups(list []integer) *kir.Ints {
	ints, bits := d.alike(list)
	if !list[0].isField() {
		d.fail("a group's integer is a field, times a power of two, plus a number; put the code last, in one pair of brackets")
	}
	ints.Fields = d.shared(bits)
	return &ints
}

func (d *declaration) codes(list []integer) *kir.Codes {
	if list[0].grid != nil {
		list = column(list, func(n integer) integer { return d.mapped(n, func(level int) int { return level }) })
	}
	ints, bits := d.alike(list)
	c := &kir.Codes{Ints: ints, Radix: list[0].radix}
	for _, level := range list[0].levels {
		if c.Levels = append(c.Levels, int8(level)); level != int(int8(level)) {
			d.fail("a code is %d, but must be from -128 to 127; move a factor to the scale", level)
		}
	}
	if list[0].grid != nil {
		c.Fields, c.Grid = d.shared(bits), d.grid(list)
		if len(c.Fields)*len(c.Grid.Points[0]) != len(list) {
			d.fail("each field must pick one point")
		}
		return c
	}
	c.Fields = column(bits, kir.FieldOf)
	if c.Radix > 0 {
		c.Places = column(list, func(n integer) int { return n.place })
		for i, place := range c.Places {
			if place != c.Places[i/4*4] {
				d.fail("each four neighbouring weights must be the same digit of their bytes")
			}
		}
	}
	return c
}

func (d *declaration) grid(list []integer) *kir.Grid {
	g := &kir.Grid{Points: list[0].grid.points}
	for i, n := range list {
		if n.place != i%len(g.Points[0]) {
			d.fail("a point's coordinates must go to neighbouring weights, in order")
		}
	}
	if list[0].flag == nil {
		return g
	}
	flags := column(list, func(n integer) []int { return n.flag })
	g.Flags = d.shared(flags)
	g.FlagSpan = len(flags) / len(g.Flags)
	byParity := len(flags) > 7 && len(flags[7]) > 1
	for i, own := range flags {
		fits := len(own) == 1
		if byParity && i%8 == 7 {
			fits = slices.Equal(own, slices.Concat(flags[i-7:i]...))
		}
		if !fits || !slices.Contains([]int{1, 8, 16, 32}, g.FlagSpan) {
			d.fail("a grid's flag is one bit for 1, 8, 16 or 32 weights, or for every eighth the parity of the seven before")
		}
	}
	return g
}
