package dsl

import (
	"maps"
	"math"
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

// A sum of products is what a format's expression comes to.
type (
	product struct {
		factor float64
		floats []floatField
		ints   []integer
	}
	floatField struct {
		kind kir.FloatKind
		bits []int
	}
	index map[string]int
)

func (n integer) sum() []product    { return []product{{factor: 1, ints: []integer{n}}} }
func (f floatField) sum() []product { return []product{{factor: 1, floats: []floatField{f}}} }

func asInteger(sum []product) (integer, bool) {
	if len(sum) != 1 || sum[0].factor != 1 || len(sum[0].floats) > 0 || len(sum[0].ints) != 1 {
		return integer{}, false
	}
	return sum[0].ints[0], true
}

func (p product) times(q product) product {
	both := product{factor: p.factor * q.factor, floats: slices.Concat(p.floats, q.floats)}
	for _, n := range slices.Concat(p.ints, q.ints) {
		if n.isConstant() {
			both.factor *= float64(n.bias)
		} else {
			both.ints = append(both.ints, n)
		}
	}
	return both
}

func (d *declaration) integer(e *expr, at index) integer {
	n, ok := asInteger(d.eval(e, at))
	if !ok {
		d.fail("expected an integer")
	}
	return n
}

func (d *declaration) constant(e *expr, at index) int {
	n, ok := asInteger(d.eval(e, at))
	if !ok || !n.isConstant() {
		d.fail("expected a whole number")
	}
	return n.bias
}

// unsigned evaluates what must be nothing but bits of the block.
func (d *declaration) unsigned(e *expr, at index) integer {
	n := d.integer(e, at)
	if n.isConstant() || !n.isField() || n.signed || n.bias != 0 || slices.Contains(n.bits, zeroBit) {
		d.fail("expected an unsigned field, or several joined as in lo + 16 * hi")
	}
	return n
}

func (d *declaration) eval(e *expr, at index) []product {
	d.depth++
	defer func() { d.depth-- }()
	d.spend()
	if d.pos = e.Pos; e.Choice != nil {
		d.fail("a format cannot use if; use stack(axis, ...)")
	}
	if len(e.Rest) == 0 && e.First.Prefix == "-" {
		return d.binary(integer{}.sum(), "-", d.operand(e.First, at))
	}
	if len(e.Rest) == 0 {
		return d.operand(e.First, at)
	}
	left, op, right := e.split()
	a, b := d.eval(left, at), d.eval(right, at)
	d.pos = op.Pos
	return d.binary(a, op.Op, b)
}

func (d *declaration) binary(a []product, op string, b []product) []product {
	x, xInt := asInteger(a)
	y, yInt := asInteger(b)
	if xInt && yInt {
		if n, ok := d.combine(x, op, y); ok {
			return n.sum()
		}
	}
	switch {
	case op == "*" && len(a) == 1 && len(b) == 1:
		return []product{a[0].times(b[0])}
	case op == "+":
		return slices.Concat(a, b)
	case op == "-" && len(b) == 1:
		negated := b[0].times(product{factor: -1})
		if xInt && x.isConstant() && x.bias == 0 {
			return []product{negated}
		}
		return append(a, negated)
	}
	d.fail("a format cannot use %s here", op)
	return nil
}

func (d *declaration) operand(o *operand, outer index) []product {
	at := outer
	if o.Dims != nil {
		at = index{}
		maps.Copy(at, outer)
		for _, held := range o.Dims {
			if held.Index == nil || len(held.Axes) != 1 {
				d.fail("an index is written [axis=number]")
			}
			at[held.Axes[0]] = d.constant(held.Index, outer)
		}
	}
	switch d.pos = o.Pos; {
	case o.Prefix == "not":
	case o.Number != nil && *o.Number == math.Trunc(*o.Number) && *o.Number <= math.MaxInt32:
		return integer{bias: int(*o.Number)}.sum()
	case o.Number != nil:
		return []product{{factor: *o.Number}}
	case o.Group != nil:
		return d.eval(o.Group, at)
	case o.Call != nil:
		return d.call(o, at)
	case d.names[o.Name] != nil:
		return d.eval(d.names[o.Name], at)
	case d.fields[o.Name].kind != "":
		return d.read(d.fields[o.Name], at)
	case d.axes[o.Name] != 0:
		return integer{bias: d.at(at, o.Name)}.sum()
	}
	d.fail("expected a field, an axis or a number")
	return nil
}

func (d *declaration) call(o *operand, at index) []product {
	args := o.Call.Args
	kind, isFloat := floatKinds[o.Name]
	switch {
	case d.tables[o.Name] != nil:
		return d.lookUp(d.tables[o.Name], args, at).sum()
	case o.Name == "stack" && len(args) > 1 && d.size(args[0].word()) == len(args)-1:
		return d.eval(args[1+d.at(at, args[0].word())], at)
	case isFloat && len(args) == 1:
		if x := d.unsigned(args[0], at); len(x.bits) == kind.Bits() {
			return floatField{kind, x.bits}.sum()
		}
		d.pos = o.Pos
		d.fail("%s takes %d bits", o.Name, kind.Bits())
	case o.Name == "even" && len(args) == 2:
		x, place := d.unsigned(args[0], at), d.constant(args[1], at)
		if place == len(x.bits) {
			return integer{bits: x.bits, parity: true}.sum()
		}
		if place >= 0 && place < len(x.bits) {
			return integer{bits: x.bits[place:][:1]}.sum()
		}
		d.fail("the field and its parity have no bit %d", place)
	case o.Name == "digit" && len(args) == 3:
		x, radix, place := d.unsigned(args[0], at), d.constant(args[1], at), d.constant(args[2], at)
		if len(x.bits) == 8 && radix >= 2 && radix <= maxLevels && place >= 0 && place < 8 {
			return integer{bits: x.bits, radix: radix, place: place}.sum()
		}
		d.fail("digit takes a byte, a radix from 2 to %d, and a place from 0 to 7", maxLevels)
	}
	d.fail("expected a table, stack(axis, ...), even(field, bit), digit(byte, radix, place) or a float type")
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
	positions := make([]int, f.width)
	positions[0] = f.at
	for axis, stride := range f.strides {
		positions[0] += d.at(at, axis) * stride
	}
	for i := range positions {
		positions[i] = positions[0] + i
	}
	if kind, ok := floatKinds[f.kind]; ok {
		return floatField{kind, positions}.sum()
	}
	return integer{bits: positions, signed: f.kind[0] == 'i'}.sum()
}
