package jinja

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// numeric turns a bool into the integer that it is in Python, and keeps any other value.
func numeric(v Value) Value {
	if b, ok := v.(bool); ok {
		if b {
			return 1
		}
		return 0
	}
	return v
}

func isNumber(v Value) bool { return isInteger(v) || is[float64](v) || is[bool](v) }

func isInteger(v Value) bool { return is[int](v) || is[*big.Int](v) }

func (r *renderer) number(v Value, user string) Value {
	if !isNumber(v) {
		r.wrongType(v, user, "a number")
	}
	return numeric(v)
}

func toBig(integer Value) *big.Int {
	if n, ok := integer.(int); ok {
		return big.NewInt(int64(n))
	}
	return integer.(*big.Int)
}

func shrink(n *big.Int) Value {
	if n.IsInt64() {
		return int(n.Int64())
	}
	return n
}

func (r *renderer) fromBig(n *big.Int) Value {
	r.checkBits(n.BitLen())
	r.step(8 + n.BitLen()/16)
	r.allocate(n.BitLen() / 8)
	return shrink(n)
}

func (r *renderer) checkBits(bits int) {
	if bits > maxBits {
		r.fail("an integer grew over the limit of %d digits; use smaller numbers", maxDigits)
	}
}

func (r *renderer) toFloat(number Value) float64 {
	switch n := numeric(number).(type) {
	case int:
		return float64(n)
	case *big.Int:
		f, _ := n.Float64()
		return r.finite(f)
	}
	return number.(float64)
}

func (r *renderer) finite(f float64) float64 {
	if !isFinite(f) {
		r.fail("the number is infinite, too large or not real; use smaller numbers")
	}
	return f
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

// toInteger drops the fraction of a number.
func (r *renderer) toInteger(number Value) Value {
	if f, ok := number.(float64); ok {
		n, _ := big.NewFloat(r.finite(f)).Int(nil)
		return r.fromBig(n)
	}
	return numeric(number)
}

// exact returns a finite number as a fraction.
func exact(number Value) *big.Rat {
	if f, ok := number.(float64); ok {
		return new(big.Rat).SetFloat64(f)
	}
	return new(big.Rat).SetInt(toBig(number))
}

// round is Python's round(number, digits): exact, with ties going to the even neighbour.
func (r *renderer) round(number Value, digits int) Value {
	f, isFloat := number.(float64)
	if isFloat && (!isFinite(f) || digits > 330) || !isFloat && digits >= 0 {
		return number
	}
	digits = max(digits, -maxDigits-1)
	r.step(200 + 4*max(digits, -digits))
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(digits, -digits))), nil))
	if digits < 0 {
		scale.Inv(scale)
	}
	x := exact(number)
	x.Mul(x, scale)
	whole, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(x.Denom()); half > 0 || half == 0 && whole.Bit(0) == 1 {
		whole.Add(whole, big.NewInt(1))
	}
	x.Quo(x.SetInt(whole), scale)
	if !isFloat {
		return r.fromBig(x.Num())
	}
	rounded, _ := x.Float64()
	return math.Copysign(r.finite(rounded), f)
}

var (
	digitsSyntax  = regexp.MustCompile(`^[0-9a-z]+(_[0-9a-z]+)*$`)
	decimalSyntax = regexp.MustCompile(`^[-+]?(inf|infinity|nan|(\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+(_\d+)*)(e[-+]?\d+(_\d+)*)?)$`)
	basePrefixes  = map[string]int{"0b": 2, "0o": 8, "0x": 16}
)

// numberText prepares s as Python's int and float do, which read the digits of any script.
func numberText(s string) string {
	return strings.Map(func(c rune) rune {
		if c <= unicode.MaxASCII || !unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		zero := c
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (c-zero)%10
	}, strings.TrimFunc(s, isSpace))
}

// parseInt is Python's int(s, base).
func parseInt(s string, base int) (Value, bool) {
	s = numberText(s)
	sign := leadingSign(s)
	s = s[len(sign):]
	if prefixed, ok := basePrefixes[s[:min(2, len(s))]]; ok && (base == 0 || base == prefixed) {
		base, s = prefixed, strings.TrimPrefix(s[2:], "_")
	} else if base == 0 {
		base = 10
	}
	if base < 2 || base > 36 || len(s) > maxDigits || !digitsSyntax.MatchString(s) {
		return nil, false
	}
	n, ok := new(big.Int).SetString(sign+strings.ReplaceAll(s, "_", ""), base)
	if !ok {
		return nil, false
	}
	return shrink(n), true
}

// parseFloat is Python's float(s).
func parseFloat(s string) (float64, bool) {
	if s = numberText(s); !decimalSyntax.MatchString(s) {
		return 0, false
	}
	if strings.HasSuffix(s, "nan") {
		return math.NaN(), true
	}
	// The only error left is overflow, where both Go and Python give infinity.
	f, _ := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return f, true
}

// floatRepr is Python's repr: the fewest digits that read back as f, and always recognisably a float.
func floatRepr(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
