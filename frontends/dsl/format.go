package dsl

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/sinter/sinter/ir/kir"
)

// ParseFormat reads the declaration of a weight format. It evaluates `value` for each weight of a
// block with the block's bits as unknowns, and reads the normal form off the results.
func ParseFormat(name, text string) (format *kir.Format, err error) {
	file, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	declared := sections(file.statements, "format")
	if len(declared) != 1 || len(file.statements) != 1 {
		return nil, fmt.Errorf("%s must hold one `format NAME = NUMBER { ... }`", name)
	}
	defer catch(&err)
	d := &declaration{file: file, pos: file.statements[0].Pos, axes: map[string]int{}, fields: map[string]bitField{}, names: map[string]*expr{}}
	format = &kir.Format{Name: declared[0].Names[0], GGUF: declared[0].ID}
	for _, s := range declared[0].Body.Statements {
		d.statement(s, format)
	}
	if format.Scale == nil {
		d.fail("a format needs a value")
	}
	return format, nil
}

type declaration struct {
	file         *sourceFile
	pos          lexer.Position
	axes         map[string]int
	fields       map[string]bitField
	names        map[string]*expr
	bits         int
	steps, depth int
}

// bitField is an array of numbers in a block. Its element at an index starts at bit at + Σ index·stride.
type bitField struct {
	kind    string
	width   int
	at      int
	strides map[string]int
}

// A sum of products is what an expression comes to.
type (
	product struct {
		negative bool
		floats   []kir.Float
		ints     []integer
	}
	integer struct {
		bits   []int // positions in the block, least significant first; -1 for a zero
		signed bool
		bias   int
	}
	index map[string]int
)

// Limits on a declaration, far above what a block of 256 weights needs.
const (
	maxBlockBits   = 1 << 16
	maxFormatSteps = 100_000
)

var floatKinds = map[string]kir.FloatKind{"f32": kir.F32, "f16": kir.F16, "bf16": kir.BF16}

func (d *declaration) fail(format string, args ...any) {
	panic(d.file.errorAt(d.pos, fmt.Sprintf(format, args...)))
}

func (d *declaration) spend() {
	if d.steps++; d.steps > maxFormatSteps || d.depth > maxNesting {
		d.fail("the format is too large, or a name is defined by itself")
	}
}

func (d *declaration) statement(s *statement, f *kir.Format) {
	d.pos = s.Pos
	for _, a := range s.Axes {
		if a.Size == nil {
			d.fail("a format's axes are plain numbers")
		}
		d.axes[a.Name] = d.constant(a.Size)
	}
	d.bits += d.layout(s.Bits, "", d.bits, nil)
	switch a := s.Assign; {
	case s.Axes != nil || s.Bits != nil:
	case a == nil || a.Op != "=" || len(a.Targets) != 1 || len(a.Values) != 1:
		d.fail("a format holds axis, bits and `name = expression`")
	case a.Targets[0].Name != "value":
		d.names[a.Targets[0].Name] = a.Values[0]
	default:
		d.normalForm(f, d.elements(a.Targets[0].Axes, a.Values[0], index{}))
	}
}

func (d *declaration) size(axis string) int {
	if d.axes[axis] < 1 || d.axes[axis] > maxBlockBits {
		d.fail("%s is not an axis of 1 to %d elements", axis, maxBlockBits)
	}
	return d.axes[axis]
}

// layout places fields one after the other, least significant bit first, and returns their size.
// With outer nil it only measures a structure's element, so that strides are known for the second run.
func (d *declaration) layout(fields []*field, prefix string, at int, outer map[string]int) (size int) {
	for _, f := range fields {
		d.pos = f.Pos
		d.spend()
		width := d.layout(f.Fields, prefix+f.Name+".", 0, nil)
		if f.Fields == nil {
			width = d.width(f.Type)
		}
		strides, total := map[string]int{}, width
		maps.Copy(strides, outer)
		for _, axis := range slices.Backward(f.Axes) {
			if strides[axis], total = total, total*d.size(axis); total > maxBlockBits {
				d.fail("%s has over %d bits; declare one block only", f.Name, maxBlockBits)
			}
		}
		d.layout(f.Fields, prefix+f.Name+".", at+size, strides)
		d.fields[prefix+f.Name] = bitField{f.Type, width, at + size, strides}
		size += total
	}
	return size
}

func (d *declaration) width(kind string) int {
	if k, ok := floatKinds[kind]; ok {
		return k.Bits()
	}
	width, err := strconv.Atoi(kind[1:])
	if err != nil || width < 1 || width > 8 || kind[0] != 'u' && kind[0] != 'i' {
		d.fail("%s is not a type; use u1 to u8, i1 to i8, f16, bf16 or f32", kind)
	}
	return width
}

func (d *declaration) elements(axes []string, e *expr, at index) (values [][]product) {
	if len(axes) == 0 {
		return [][]product{d.eval(e, at)}
	}
	for at[axes[0]] = range d.size(axes[0]) {
		values = append(values, d.elements(axes[1:], e, at)...)
	}
	return values
}

func asInteger(sum []product) (integer, bool) {
	if len(sum) != 1 || sum[0].negative || len(sum[0].floats) > 0 || len(sum[0].ints) != 1 {
		return integer{}, false
	}
	return sum[0].ints[0], true
}

func (n integer) sum() []product { return []product{{ints: []integer{n}}} }

func (d *declaration) constant(e *expr) int {
	n, ok := asInteger(d.eval(e, index{}))
	if !ok || n.bits != nil {
		d.fail("expected a whole number")
	}
	return n.bias
}

func (d *declaration) eval(e *expr, at index) []product {
	d.depth++
	defer func() { d.depth-- }()
	d.spend()
	if d.pos = e.Pos; e.Choice != nil {
		d.fail("a format cannot use if; use stack(axis, ...)")
	}
	if len(e.Rest) == 0 {
		return d.operand(e.First, at)
	}
	left, op, right := e.split()
	a, b := d.eval(left, at), d.eval(right, at)
	d.pos = op.Pos
	x, xInt := asInteger(a)
	y, yInt := asInteger(b)
	switch {
	case xInt && yInt && op.Op == "+":
		return d.merge(x, y).sum()
	case xInt && yInt && op.Op == "-" && y.bits == nil:
		x.bias -= y.bias
		return x.sum()
	case xInt && yInt && op.Op == "*" && x.bits == nil && bits.OnesCount(uint(x.bias)) == 1:
		y.bits, y.bias = append(slices.Repeat([]int{-1}, bits.TrailingZeros(uint(x.bias))), y.bits...), y.bias*x.bias
		return y.sum()
	case op.Op == "*" && len(a) == 1 && len(b) == 1:
		return []product{{a[0].negative != b[0].negative, slices.Concat(a[0].floats, b[0].floats), slices.Concat(a[0].ints, b[0].ints)}}
	case op.Op == "-" && len(b) == 1:
		b[0].negative = !b[0].negative
		return append(a, b...)
	}
	d.fail("a format cannot use %s here", op.Op)
	return nil
}

// merge adds two integers whose bits do not overlap.
func (d *declaration) merge(x, y integer) integer {
	if len(x.bits) > len(y.bits) {
		x, y = y, x
	}
	y.bits, y.bias = slices.Clone(y.bits), x.bias+y.bias
	for i, at := range x.bits {
		if at >= 0 && y.bits[i] >= 0 || x.signed {
			d.fail("only integers with separate bits can be added, as in lo + 16 * hi")
		}
		y.bits[i] = max(y.bits[i], at)
	}
	return y
}

func (d *declaration) operand(o *operand, at index) []product {
	if o.Dims != nil {
		at = maps.Clone(at)
		for _, held := range o.Dims {
			if held.Index == nil || len(held.Axes) != 1 {
				d.fail("an index is written [axis=number]")
			}
			at[held.Axes[0]] = d.constant(held.Index)
		}
	}
	switch d.pos = o.Pos; {
	case o.Prefix != "":
	case o.Number != nil:
		return integer{bias: int(*o.Number)}.sum()
	case o.Group != nil:
		return d.eval(o.Group, at)
	case o.Name == "stack" && o.Call != nil && len(o.Call.Args) > 1 && d.size(o.Call.Args[0].word()) == len(o.Call.Args)-1:
		return d.eval(o.Call.Args[1+d.at(at, o.Call.Args[0].word())], at)
	case d.names[o.Name] != nil:
		return d.eval(d.names[o.Name], at)
	case d.fields[o.Name].kind != "":
		return d.read(d.fields[o.Name], at)
	}
	d.fail("expected a field, a number or stack(axis, ...)")
	return nil
}

func (d *declaration) at(at index, axis string) int {
	i, ok := at[axis]
	if !ok || i < 0 || i >= d.size(axis) {
		d.fail("the value has no such index of %s", axis)
	}
	return i
}

func (d *declaration) read(f bitField, at index) []product {
	first := f.at
	for axis, stride := range f.strides {
		first += d.at(at, axis) * stride
	}
	if kind, ok := floatKinds[f.kind]; ok {
		if first%8 != 0 {
			d.fail("a float must start at a whole byte")
		}
		return []product{{floats: []kir.Float{{Kind: kind, At: first / 8}}}}
	}
	n := integer{signed: f.kind[0] == 'i'}
	for i := range f.width {
		n.bits = append(n.bits, first+i)
	}
	return n.sum()
}

func (d *declaration) normalForm(f *kir.Format, weights [][]product) {
	const form = "the value must be `scale * [group scale *] code [- scale * group minimum]`, or one float"
	first := weights[0]
	f.Block, f.Group, f.Bytes = len(weights), len(weights), d.bits/8
	if len(first) > 2 || len(first[0].floats) != 1 || first[0].negative || len(first[0].ints) > 2 || d.bits%8 != 0 {
		d.fail(form)
	}
	alike := func(a, b product) bool { return a.negative == b.negative && len(a.ints) == len(b.ints) }
	if slices.ContainsFunc(weights, func(w []product) bool { return !slices.EqualFunc(w, first, alike) }) {
		d.fail("the value must have the same form for every weight of a block")
	}
	column := func(term, factor, every int) *kir.Ints {
		n := first[term].ints[factor]
		ints := &kir.Ints{Signed: n.signed, Bias: n.bias}
		for i, w := range weights {
			own := w[term].ints[factor]
			if i%every == 0 {
				ints.Bits = append(ints.Bits, own.bits)
			}
			if !slices.Equal(own.bits, ints.Bits[i/every]) || len(own.bits) != len(n.bits) || slices.Contains(own.bits, -1) ||
				own.bias != n.bias || !slices.Equal(w[term].floats, first[term].floats) {
				d.fail("the block's integers must be alike, and a group's weights must be neighbours")
			}
		}
		return ints
	}
	f.Scale = &first[0].floats[0]
	factors := len(first[0].ints)
	if factors > 0 {
		f.Codes = column(0, factors-1, 1)
	}
	if factors == 2 {
		f.Group = slices.IndexFunc(weights, func(w []product) bool { return !slices.Equal(w[0].ints[0].bits, first[0].ints[0].bits) })
		if f.Group < 2 {
			d.fail(form)
		}
		f.GroupScales = column(0, 0, f.Group)
	}
	if len(first) == 2 {
		if !first[1].negative || len(first[1].floats) != 1 || len(first[1].ints) != 1 || factors != 2 {
			d.fail(form)
		}
		f.MinScale, f.GroupMins = &first[1].floats[0], column(1, 0, f.Group)
	}
	if factors == 0 && f.Block != 1 || factors == 1 && f.Block != 32 || factors == 2 && (f.Block != 256 || f.Group != 16 && f.Group != 32) {
		d.fail("a block is one float, 32 codes, or 256 codes in groups of 16 or 32")
	}
}
