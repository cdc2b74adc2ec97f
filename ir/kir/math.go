package kir

import "math"

// Machine is what an elementwise function is written against: a Builder makes code of it, and
// Scalar computes it on the spot, with the same bits.
type Machine[V any] interface {
	Const(bits uint32) V
	Do(op Op, args ...V) V
}

// Scalar is the Machine that computes one lane.
type Scalar struct{}

func (Scalar) Const(bits uint32) uint32        { return bits }
func (Scalar) Do(op Op, args ...uint32) uint32 { return laneOps[op].eval(args) }

// Functions gives the number of operands of each elementwise function, by its name in the graph IR.
var Functions = map[string]int{
	"add": 2, "sub": 2, "mul": 2, "div": 2, "min": 2, "max": 2,
	"float": 1, "neg": 1, "abs": 1, "sqrt": 1, "rsqrt": 1, "exp": 1, "log": 1,
	"sin": 1, "cos": 1, "sigmoid": 1, "tanh": 1, "softplus": 1, "floor": 1,
}

var instructions = map[string]Op{
	"add": FAdd, "sub": FSub, "mul": FMul, "div": FDiv, "min": FMin, "max": FMax, "sqrt": FSqrt, "float": ToFloat,
}

const signBit = 1 << 31

// Apply computes one of the Functions.
func Apply[V any](machine Machine[V], name string, args ...V) V {
	if op, ok := instructions[name]; ok {
		return machine.Do(op, args...)
	}
	m, x := fragments[V]{machine}, args[0]
	switch name {
	case "neg":
		return m.neg(x)
	case "abs":
		return m.abs(x)
	case "rsqrt":
		return m.Do(FDiv, m.float(1), m.Do(FSqrt, x))
	case "exp":
		return m.exp(x)
	case "log":
		return m.log(x)
	case "sin":
		return m.sine(x, 0)
	case "cos":
		return m.sine(x, 1)
	case "sigmoid":
		return m.Do(FDiv, m.float(1), m.Do(FAdd, m.exp(m.neg(x)), m.float(1)))
	case "tanh":
		return m.tanh(x)
	case "softplus":
		return m.softplus(x)
	case "floor":
		return m.floor(x)
	}
	panic("kir: no function " + name)
}

type fragments[V any] struct{ Machine[V] }

func (m fragments[V]) float(f float32) V { return m.Const(math.Float32bits(f)) }
func (m fragments[V]) neg(x V) V         { return m.Do(Xor, x, m.Const(signBit)) }
func (m fragments[V]) abs(x V) V         { return m.Do(And, x, m.Const(signBit-1)) }

// floor passes large numbers through: they are whole already, and may not fit in an integer.
func (m fragments[V]) floor(x V) V {
	nearest := m.Do(ToFloat, m.Do(ToInt, x))
	below := m.Do(IfLess, x, nearest, m.Do(FSub, nearest, m.float(1)), nearest)
	return m.Do(IfLess, m.abs(x), m.float(1<<23), below, x)
}

// horner evaluates a polynomial, highest coefficient first.
func (m fragments[V]) horner(x V, coefficients ...float32) V {
	p := m.float(coefficients[0])
	for _, c := range coefficients[1:] {
		p = m.Do(FMA, p, x, m.float(c))
	}
	return p
}

// reduce returns the integer n nearest to x/period and x - n*period. The period is subtracted in
// three float pieces, so the remainder keeps its digits for large x.
func (m fragments[V]) reduce(x V, period float64) (n, rest V) {
	n = m.Do(ToInt, m.Do(FMul, x, m.float(float32(1/period))))
	whole := m.Do(ToFloat, n)
	for range 3 {
		piece := float32(period)
		x = m.Do(FMA, whole, m.float(-piece), x)
		period -= float64(piece)
	}
	return n, x
}

// exp is exactly 0 below -87.7, which attention's masks rely on, and infinite above 88.4.
func (m fragments[V]) exp(x V) V {
	n, r := m.reduce(m.Do(FMin, m.float(89), m.Do(FMax, m.float(-88), x)), math.Ln2)
	p := m.horner(r, 1./5040, 1./720, 1./120, 1./24, 1./6, 1./2, 1, 1)
	return m.Do(FMul, p, m.Do(Shl, m.Do(Add, n, m.Const(127)), m.Const(23)))
}

// twiceAtanh is log((1+s) / (1-s)), for |s| up to 1/3.
func (m fragments[V]) twiceAtanh(s V) V {
	return m.Do(FMul, s, m.horner(m.Do(FMul, s, s), 2./15, 2./13, 2./11, 2./9, 2./7, 2./5, 2./3, 2))
}

// log treats subnormal numbers as zero.
func (m fragments[V]) log(x V) V {
	exponent := m.Do(Sar, m.Do(Sub, x, m.float(math.Sqrt2/2)), m.Const(23))
	near1 := m.Do(Sub, x, m.Do(Shl, exponent, m.Const(23)))
	y := m.twiceAtanh(m.Do(FDiv, m.Do(FSub, near1, m.float(1)), m.Do(FAdd, near1, m.float(1))))
	y = m.Do(FMA, m.Do(ToFloat, exponent), m.float(math.Ln2), y)
	y = m.Do(IfLess, x, m.float(float32(math.Inf(1))), y, x)
	y = m.Do(IfLess, x, m.float(0x1p-126), m.float(float32(math.Inf(-1))), y)
	return m.Do(IfLess, x, m.float(0), m.Const(0x7fc00000), y)
}

func (m fragments[V]) softplus(x V) V {
	e := m.exp(m.Do(Or, x, m.Const(signBit)))
	log1p := m.twiceAtanh(m.Do(FDiv, e, m.Do(FAdd, e, m.float(2))))
	return m.Do(FAdd, log1p, m.Do(FMax, m.float(0), x))
}

func (m fragments[V]) tanh(x V) V {
	far := m.Do(FSub, m.float(1), m.Do(FDiv, m.float(2), m.Do(FAdd, m.exp(m.Do(FAdd, x, x)), m.float(1))))
	near := m.Do(FMul, x, m.horner(m.Do(FMul, x, x), -1382./155925, 62./2835, -17./315, 2./15, -1./3, 1))
	return m.Do(IfLess, m.abs(x), m.float(0.35), near, far)
}

// sine is sin(x + quarters*pi/2), accurate for |x| up to a few million.
func (m fragments[V]) sine(x V, quarters uint32) V {
	n, r := m.reduce(x, math.Pi/2)
	n = m.Do(Add, n, m.Const(quarters))
	r2 := m.Do(FMul, r, r)
	sin := m.Do(FMul, r, m.horner(r2, 1./362880, -1./5040, 1./120, -1./6, 1))
	cos := m.horner(r2, -1./3628800, 1./40320, -1./720, 1./24, -1./2, 1)
	y := m.Do(IfLess, m.Do(ToFloat, m.Do(And, n, m.Const(1))), m.float(0.5), sin, cos)
	return m.Do(Xor, y, m.Do(Shl, m.Do(And, n, m.Const(2)), m.Const(30)))
}
