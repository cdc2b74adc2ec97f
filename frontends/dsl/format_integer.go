package dsl

import (
	"math/bits"
	"slices"
)

// integer is a function of a block's bits. Its source is the number that they spell, a coordinate of the
// point that this picks, one of its digits, or its parity. It is the source plus a bias while it can be,
// and then a list of what it comes to for each value of the source.
type integer struct {
	bits   []int // positions in the block, least significant first; zeroBit for a zero
	signed bool
	grid   *table
	radix  int
	place  int // the coordinate or the digit
	parity bool

	bias   int
	levels []int
	flag   []int // bits whose parity chooses the upper half of levels
}

const (
	zeroBit   = -1
	maxLevels = 16 // what a byte shuffle looks up in
)

func (n integer) isConstant() bool { return n.bits == nil }

// isField reports whether the source is the bits' own number, and nothing but a bias was done to it.
func (n integer) isField() bool { return n.grid == nil && n.radix == 0 && !n.parity && n.levels == nil }

// unshifted takes off the low zeros.
func (n integer) unshifted() (positions []int, shift int) {
	for shift < len(n.bits) && n.bits[shift] == zeroBit {
		shift++
	}
	return n.bits[shift:], shift
}

// tabulated gives n its levels, unless there would be too many.
func (n integer) tabulated() (integer, bool) {
	if n.levels != nil {
		return n, true
	}
	positions, shift := n.unshifted()
	count := 1 << min(len(positions), maxFieldBits)
	switch {
	case n.grid != nil:
		count = n.grid.levels
	case n.parity:
		count = 2
	case n.radix > 0 || count > maxLevels || slices.Contains(positions, zeroBit):
		return n, false
	}
	for source := range count {
		if n.signed && source >= count/2 {
			source -= count
		}
		n.levels = append(n.levels, source<<shift+n.bias)
	}
	n.bits, n.signed, n.bias = positions, false, 0
	return n, true
}

func (d *declaration) mapped(n integer, f func(int) int) integer {
	if n.isConstant() {
		return integer{bias: f(n.bias)}
	}
	n, ok := n.tabulated()
	if !ok {
		d.fail("this needs a field of at most 4 bits, or a grid's coordinate")
	}
	n.levels = slices.Clone(n.levels)
	for i, level := range n.levels {
		n.levels[i] = f(level)
	}
	return n
}

var integerOperators = map[string]func(a, b int) int{
	"+": func(a, b int) int { return a + b },
	"-": func(a, b int) int { return a - b },
	"*": func(a, b int) int { return a * b },
}

// combine computes x op y, if that is still one integer.
func (d *declaration) combine(x integer, op string, y integer) (integer, bool) {
	f := integerOperators[op]
	switch {
	case f == nil:
		return x, false
	case x.isConstant() && y.isConstant():
		return integer{bias: f(x.bias, y.bias)}, true
	case y.isConstant() && op != "*" && x.levels == nil:
		x.bias = f(x.bias, y.bias)
		return x, true
	case x.isField() && y.isField() && op == "+":
		return d.merge(x, y), true
	case x.isConstant() && y.isField() && op == "*" && x.bias > 0 && bits.OnesCount(uint(x.bias)) == 1:
		y.bits, y.bias = append(slices.Repeat([]int{zeroBit}, bits.TrailingZeros(uint(x.bias))), y.bits...), y.bias*x.bias
		return y, true
	case x.isConstant():
		return d.mapped(y, func(b int) int { return f(x.bias, b) }), true
	case y.isConstant():
		return d.mapped(x, func(a int) int { return f(a, y.bias) }), true
	case y.grid != nil:
		return flagged(y, x, func(b, a int) int { return f(a, b) })
	}
	return flagged(x, y, f)
}

// merge adds two fields whose bits do not overlap.
func (d *declaration) merge(x, y integer) integer {
	if len(x.bits) > len(y.bits) {
		x, y = y, x
	}
	y.bits, y.bias = slices.Clone(y.bits), x.bias+y.bias
	for i, at := range x.bits {
		if at != zeroBit && y.bits[i] != zeroBit || x.signed {
			d.fail("only integers with separate bits can be added, as in lo + 16 * hi")
		}
		y.bits[i] = max(y.bits[i], at)
	}
	return y
}

// flagged combines a function of a grid's coordinate with a function of one bit.
func flagged(x, flag integer, f func(a, b int) int) (integer, bool) {
	x, _ = x.tabulated()
	flag, _ = flag.tabulated()
	if x.grid == nil || x.flag != nil || flag.grid != nil || len(flag.levels) != 2 {
		return x, false
	}
	var levels []int
	for _, b := range flag.levels {
		for _, a := range x.levels {
			levels = append(levels, f(a, b))
		}
	}
	x.levels, x.flag = levels, flag.bits
	return x, true
}
