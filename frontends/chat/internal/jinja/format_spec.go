package jinja

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// spec says how to format one value. Both the % operator and str.format reduce to it.
type spec struct {
	fill      *Text // nil for the default
	align     byte  // one of < > ^ =, or 0 for the default
	sign      string
	alternate bool
	zero      bool
	width     int
	separator string
	precision int // -1 if not given
	minDigits int
	kind      byte
}

var (
	oneSpace    = newText(" ")
	quotedSpace = Quoted(" ")
	oneZero     = newText("0")
)

// pad widens prefix and body to s.width. Alignment "=" puts the filling between the two.
func (r *renderer) pad(prefix string, body *Text, s spec, defaultAlign byte) *Text {
	if s.fill == nil {
		s.fill = choose(s.zero, oneZero, oneSpace)
	}
	gap := max(s.width-len(prefix)-body.chars, 0)
	var before, between int
	switch choose(s.align != 0, s.align, defaultAlign) {
	case '>':
		before = gap
	case '^':
		before = gap / 2
	case '=':
		between = gap
	}
	b := r.builder()
	b.repeat(s.fill, before)
	b.trusted(prefix)
	b.repeat(s.fill, between)
	b.write(body)
	b.repeat(s.fill, gap-before-between)
	return b.done()
}

func (r *renderer) formatText(t *Text, s spec, defaultAlign byte) *Text {
	if 0 <= s.precision && s.precision < t.chars {
		t = r.cut(t, 0, r.offset(t, s.precision))
	}
	return r.pad("", t, s, defaultAlign)
}

// formatNumber formats an integer or a float.
func (r *renderer) formatNumber(v Value, s spec) *Text {
	if max(s.precision, s.minDigits) > maxDigits {
		r.fail("a precision is over the limit of %d digits; ask for fewer", maxDigits)
	}
	r.step(20 + max(s.precision, s.minDigits))
	var negative bool
	var prefix, digits, tail string
	groupSize := 3
	if base := map[byte]int{0: 10, 'n': 10, 'd': 10, 'b': 2, 'o': 8, 'x': 16, 'X': 16}[s.kind]; base != 0 && isInteger(v) {
		n := toBig(v)
		r.step(n.BitLen() / 4)
		negative, digits = n.Sign() < 0, new(big.Int).Abs(n).Text(base)
		digits = strings.Repeat("0", max(s.minDigits-len(digits), 0)) + digits
		if base != 10 {
			prefix, groupSize = choose(s.alternate, "0"+string(s.kind), ""), 4
		}
	} else {
		f := r.toFloat(v)
		text := r.formatFloat(math.Abs(f), s)
		tail = strings.TrimLeft(text, "0123456789")
		negative, digits = math.Signbit(f) && !math.IsNaN(f), text[:len(text)-len(tail)]
	}
	prefix = choose(negative, "-", strings.Trim(s.sign, "-")) + prefix
	align := choose[byte](s.zero, '=', '>')
	if s.separator != "" && digits != "" {
		width := 0 // zeros that fill the width are grouped too
		if choose(s.align != 0, s.align, align) == '=' && (s.fill == nil && s.zero || s.fill != nil && s.fill.s == "0") {
			width = s.width - len(prefix) - len(tail)
		}
		digits = r.grouped(digits, s.separator, groupSize, width)
	}
	body := digits + tail
	if 'A' <= s.kind && s.kind <= 'Z' {
		prefix, body = strings.ToUpper(prefix), strings.ToUpper(body)
	}
	return r.pad(prefix, newText(body), s, align)
}

func (r *renderer) grouped(digits, separator string, size, width int) string {
	r.step(max(width, 0))
	count := len(digits)
	for count+(count-1)/size < width {
		count++
	}
	digits = strings.Repeat("0", count-len(digits)) + digits
	var b strings.Builder
	for i := range count {
		if i > 0 && (count-i)%size == 0 {
			b.WriteString(separator)
		}
		b.WriteByte(digits[i])
	}
	return b.String()
}

// formatFloat writes f, which is not negative, in lower case.
func (r *renderer) formatFloat(f float64, s spec) string {
	if s.kind != 0 && !strings.Contains("eEfFgGn%", string(s.kind)) {
		r.fail("the format %q does not suit this number; use d for an integer or f for a float", s.kind)
	}
	suffix := ""
	if s.kind == '%' {
		f, suffix = f*100, "%"
	}
	if !isFinite(f) || s.kind == 0 && s.precision < 0 {
		text := floatRepr(f)
		if s.alternate && !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".e", 1)
		}
		return text + suffix
	}
	precision := choose(s.precision < 0, 6, s.precision)
	style, general := byte('f'), false
	switch s.kind {
	case 'e', 'E':
		style = 'e'
	case 0, 'g', 'G', 'n':
		// The precision counts significant digits, and the exponent after rounding picks the style.
		general, precision = true, max(precision, 1)-1
		_, after, _ := strings.Cut(strconv.FormatFloat(f, 'e', precision, 64), "e")
		exponent, _ := strconv.Atoi(after)
		if exponent < -4 || exponent > precision || s.kind == 0 && exponent == precision {
			style = 'e'
		} else {
			precision -= exponent
		}
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, style, precision, 64), "e")
	if general && !s.alternate && precision > 0 {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if !strings.Contains(mantissa, ".") {
		if s.kind == 0 && style == 'f' {
			mantissa += ".0"
		} else if s.alternate {
			mantissa += "."
		}
	}
	return mantissa + choose(style == 'e', "e"+exponent, "") + suffix
}

// character returns the character with the code v. The code may be the caller's, so it is quoted.
func (r *renderer) character(v Value) *Text {
	code := r.integer(v, "the format c")
	if code != int(rune(code)) || !utf8.ValidRune(rune(code)) {
		r.fail("the format c got %d, but needs the code of a character", code)
	}
	return Quoted(string(rune(code)))
}

// leadingNumber reads the digits that s starts with. A huge number is cut down to one that is
// still over every limit.
func leadingNumber(s string) (n, length int) {
	for ; length < len(s) && '0' <= s[length] && s[length] <= '9'; length++ {
		n = min(n*10+int(s[length]-'0'), math.MaxInt32)
	}
	return n, length
}
