package jinja

import (
	"math"
	"math/big"
)

// binary applies one of + - * / // % **.
func (r *renderer) binary(operator string, a, b Value) Value {
	if isNumber(a) && isNumber(b) {
		return r.arithmetic(operator, numeric(a), numeric(b))
	}
	if operator == "*" && isNumber(a) {
		a, b = b, a
	}
	isCount := isInteger(numeric(b))
	switch a := a.(type) {
	case *Text:
		switch other, isText := b.(*Text); {
		case operator == "+" && isText && (a.markup || other.markup):
			return r.concat(r.escape(a), r.escape(other)).withMarkup(true)
		case operator == "+" && isText:
			return r.concat(a, other)
		case operator == "*" && isCount:
			repeated := r.builder()
			repeated.repeat(a, r.integer(b, "*"))
			return repeated.done().withMarkup(a.markup)
		case operator == "%":
			return r.percent(a, b)
		}
	case *List:
		switch other, isList := b.(*List); {
		case a.isView() && operator == "-":
			r.unsupported("the difference of sets")
		case a.isView():
		case operator == "+" && isList && a.plainKind() == other.plainKind():
			return r.concatLists(a, other)
		case operator == "*" && isCount:
			n := len(a.items)
			total := n * min(max(r.integer(b, "*"), 0), maxItems+1)
			r.checkItems(total)
			return r.list(a.plainKind(), r.drain(r.counted(total, func(i int) Value { return a.items[i%n] }))...)
		}
	}
	r.require(a, b)
	r.fail("cannot apply %s to %s and %s; check the types in the input, or convert one side", operator, typeName(a), typeName(b))
	return nil
}

// concatLists copies only b when a is the longest list in its array, as in `ns.all = ns.all + [x]`.
func (r *renderer) concatLists(a, b *List) *List {
	total := len(a.items) + len(b.items)
	r.checkItems(total)
	r.allocate(objectSize)
	r.step(2 + len(b.items)/4)
	items, used := a.items, a.used
	if used == nil || *used != len(items) || total > cap(items) {
		r.allocate(2 * total * slotSize)
		items, used = append(make([]Value, 0, 2*total), items...), new(int)
	}
	*used = total
	return &List{items: append(items, b.items...), kind: a.plainKind(), used: used}
}

func (r *renderer) arithmetic(operator string, a, b Value) Value {
	divides := operator[0] == '/' || operator == "%"
	if divides && !truth(b) {
		r.fail("division by zero; test the divisor first")
	}
	x, xSmall := a.(int)
	y, ySmall := b.(int)
	if xSmall && ySmall && x == int(int32(x)) && y == int(int32(y)) && operator != "**" {
		return smallArithmetic(operator, x, y)
	}
	if !isInteger(a) || !isInteger(b) || operator == "**" && toBig(b).Sign() < 0 {
		return r.floatArithmetic(operator, r.toFloat(a), r.toFloat(b))
	}
	return r.bigArithmetic(operator, toBig(a), toBig(b))
}

// smallArithmetic takes numbers whose results cannot overflow.
func smallArithmetic(operator string, x, y int) Value {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return float64(x) / float64(y)
	}
	quotient, rest := x/y, x%y
	if rest != 0 && rest < 0 != (y < 0) { // Python rounds the quotient down, Go towards zero
		quotient, rest = quotient-1, rest+y
	}
	if operator == "%" {
		return rest
	}
	return quotient
}

func (r *renderer) bigArithmetic(operator string, x, y *big.Int) Value {
	r.step((x.BitLen() + y.BitLen()) / 16)
	z := new(big.Int)
	switch operator {
	case "+":
		return r.fromBig(z.Add(x, y))
	case "-":
		return r.fromBig(z.Sub(x, y))
	case "*":
		return r.fromBig(z.Mul(x, y))
	case "/":
		r.step(50 + x.BitLen())
		f, _ := new(big.Rat).SetFrac(x, y).Float64()
		return r.finite(f)
	case "**":
		r.checkBits((x.BitLen() - 1) * min(r.integer(shrink(y), "**"), maxBits+1))
		r.step(y.BitLen())
		return r.fromBig(z.Exp(x, y, nil))
	}
	quotient, rest := z.QuoRem(x, y, new(big.Int))
	if rest.Sign() == -y.Sign() {
		quotient.Sub(quotient, big.NewInt(1))
		rest.Add(rest, y)
	}
	if operator == "%" {
		return r.fromBig(rest)
	}
	return r.fromBig(quotient)
}

func (r *renderer) floatArithmetic(operator string, x, y float64) Value {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		if !isFinite(x) || !isFinite(y) {
			return math.Pow(x, y)
		}
		return r.finite(r.power(x, y))
	}
	r.step(4 + min(max(math.Ilogb(x)-math.Ilogb(y), 0), 2100)/4) // Mod takes a turn for each bit of the quotient
	rest := math.Mod(x, y)
	quotient := (x - rest) / y
	if rest == 0 {
		rest = math.Copysign(0, y)
	} else if rest < 0 != (y < 0) {
		quotient, rest = quotient-1, rest+y
	}
	if operator == "%" {
		return rest
	}
	if quotient == 0 {
		return math.Copysign(0, x/y)
	}
	return math.Round(quotient)
}

// power is x**y rounded once, as C's pow gives it to Python. Go's can be off in the last digits,
// which show when a float is printed. So the power is built in wider floats from the bits of y:
// repeated squares for its whole part and repeated square roots for its fraction.
func (r *renderer) power(x, y float64) float64 {
	rough := math.Pow(x, y)
	if rough == 0 || !isFinite(rough) || math.Abs(x) == 1 {
		return rough
	}
	wide := func(f float64) *big.Float { return new(big.Float).SetPrec(160).SetFloat64(f) }
	whole, fraction := math.Modf(math.Abs(y))
	result := wide(1)
	for square := wide(math.Abs(x)); whole > 0; whole = math.Floor(whole / 2) {
		r.step(20)
		if math.Mod(whole, 2) == 1 {
			result.Mul(result, square)
		}
		square.Mul(square, square)
	}
	for root := wide(math.Abs(x)); fraction > 0; {
		r.step(200)
		root.Sqrt(root)
		if fraction *= 2; fraction >= 1 {
			result.Mul(result, root)
			fraction--
		}
	}
	if y < 0 {
		result.Quo(wide(1), result)
	}
	f, _ := result.Float64()
	return math.Copysign(f, rough)
}
