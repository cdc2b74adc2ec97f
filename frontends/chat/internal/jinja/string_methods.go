package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var stringMethods map[string]function

// The tables of functions are filled in init, because their functions use the tables.
func init() {
	stringMethods = map[string]function{
		"capitalize":   onText(capitalize),
		"casefold":     onText(toFold.of),
		"lower":        onText(toLower.of),
		"swapcase":     onText(swapCase),
		"title":        onText(titleMethod),
		"upper":        onText(toUpper.of),
		"islower":      onText(allCased(isLower)),
		"isupper":      onText(allCased(isUpper)),
		"istitle":      onText(isTitled),
		"isalnum":      every(false, func(c rune) bool { return c != '_' && isWord(c) }),
		"isalpha":      every(false, unicode.IsLetter),
		"isascii":      every(true, func(c rune) bool { return c <= unicode.MaxASCII }),
		"isdecimal":    every(false, unicode.IsDigit),
		"isdigit":      every(false, isDigit),
		"isnumeric":    every(false, func(c rune) bool { return unicode.IsNumber(c) || strings.ContainsRune(hanNumerals, c) }),
		"isprintable":  every(true, unicode.IsPrint),
		"isspace":      every(false, isSpace),
		"isidentifier": onText(isIdentifier),
		"strip":        stripMethod(true, true),
		"lstrip":       stripMethod(true, false),
		"rstrip":       stripMethod(false, true),
		"removeprefix": removeAffix(strings.HasPrefix, false),
		"removesuffix": removeAffix(strings.HasSuffix, true),
		"startswith":   hasAffix(strings.HasPrefix),
		"endswith":     hasAffix(strings.HasSuffix),
		"find":         findMethod(false, false),
		"rfind":        findMethod(true, false),
		"index":        findMethod(false, true),
		"rindex":       findMethod(true, true),
		"count":        countMethod,
		"split":        splitMethod(false),
		"rsplit":       splitMethod(true),
		"splitlines":   splitLinesMethod,
		"partition":    partitionMethod(false),
		"rpartition":   partitionMethod(true),
		"replace":      replaceMethod,
		"join":         joinMethod,
		"center":       justifyMethod('^'),
		"ljust":        justifyMethod('<'),
		"rjust":        justifyMethod('>'),
		"zfill":        zeroFillMethod,
		"expandtabs":   expandTabsMethod,
		"format":       formatMethod,
		"format_map":   formatMapMethod,
		"encode":       unsupported("the method encode"),
		"maketrans":    unsupported("the method maketrans"),
		"translate":    unsupported("the method translate"),
	}
}

// onText makes a function without arguments that works on its operand as a string.
func onText[T any](run func(*renderer, *Text) T) function {
	return simple(func(r *renderer, v Value) T { return run(r, r.str(v)) })
}

func every(ifEmpty bool, test func(rune) bool) function {
	return onText(func(r *renderer, t *Text) bool {
		r.step(len(t.s))
		return choose(t.s == "", ifEmpty, !strings.ContainsFunc(t.s, func(c rune) bool { return !test(c) }))
	})
}

// Go's tables lack Unicode's numeric types. These are what Unicode 14 adds to the general categories:
// letters that are numerals, and digits that are not decimal, such as raised and circled ones.
const hanNumerals = "一七万三九二五亖亿什仟仨伍佰億兆兩八六十千卄卅卌叁参參叄四壱壹幺廾廿弌弍弎弐拾捌柒漆玖百肆萬貮貳贰阡陆陌陸零" +
	"\u3405\u3483\u382a\u3b4d\uf96b\uf973\uf978\uf9b2\uf9d1\uf9d3\uf9fd\U00020001\U00020064\U000200e2\U00020121\U0002092a\U00020983" +
	"\U0002098c\U0002099c\U00020aea\U00020afd\U00020b19\U00022390\U00022998\U00023b1b\U0002626d\U0002f890"

var otherDigits = [][2]rune{
	{0xb2, 0xb3}, {0xb9, 0xb9}, {0x1369, 0x1371}, {0x19da, 0x19da}, {0x2070, 0x2070}, {0x2074, 0x2079},
	{0x2080, 0x2089}, {0x2460, 0x2468}, {0x2474, 0x247c}, {0x2488, 0x2490}, {0x24ea, 0x24ea}, {0x24f5, 0x24fd},
	{0x24ff, 0x24ff}, {0x2776, 0x277e}, {0x2780, 0x2788}, {0x278a, 0x2792}, {0x10a40, 0x10a43}, {0x10e60, 0x10e68},
	{0x11052, 0x1105a}, {0x1f100, 0x1f10a},
}

func isDigit(c rune) bool {
	return unicode.IsDigit(c) || slices.ContainsFunc(otherDigits, func(r [2]rune) bool { return r[0] <= c && c <= r[1] })
}

func isIdentifier(r *renderer, t *Text) bool {
	r.step(len(t.s))
	for i, c := range t.s {
		if c != '_' && !unicode.In(c, unicode.L, unicode.Nl) && (i == 0 || !unicode.In(c, unicode.Mn, unicode.Mc, unicode.Nd, unicode.Pc)) {
			return false
		}
	}
	return t.s != ""
}

func stripMethod(left, right bool) function {
	return func(r *renderer, self Value, c call) Value {
		return r.strip(self.(*Text), r.bind(c, 0, "")[0], left, right)
	}
}

func (r *renderer) strip(t *Text, chars Value, left, right bool) *Text {
	drop := isSpace
	if given(chars) {
		set := r.text(chars, "strip").s
		drop = func(c rune) bool {
			r.scan(len(set))
			return strings.ContainsRune(set, c)
		}
	}
	lo, hi := 0, len(t.s)
	if right {
		hi = len(strings.TrimRightFunc(t.s, drop))
	}
	if left {
		lo = hi - len(strings.TrimLeftFunc(t.s[:hi], drop))
	}
	r.walk(len(t.s) - (hi - lo))
	return r.cut(t, lo, hi)
}

func removeAffix(has func(s, affix string) bool, atEnd bool) function {
	return func(r *renderer, self Value, c call) Value {
		t, affix := self.(*Text), r.text(r.bind(c, 1, "")[0], c.callee).s
		switch r.scan(len(affix)); {
		case !has(t.s, affix):
			return t
		case atEnd:
			return r.cut(t, 0, len(t.s)-len(affix))
		}
		return r.cut(t, len(affix), len(t.s))
	}
}

// window returns the part of t that the optional start and end of a search leave, and the number of
// characters before it. It returns false if they cross, where not even "" is found.
func (r *renderer) window(t *Text, start, end Value) (part string, before int, ok bool) {
	s := r.positions(t.chars, or(start, nil), or(end, nil), nil)
	if s.start > s.stop || given(start) && r.integer(start, "a search") > t.chars {
		return "", 0, false
	}
	return t.s[r.offset(t, s.start):r.offset(t, s.stop)], s.start, true
}

func hasAffix(has func(s, affix string) bool) function {
	return func(r *renderer, self Value, c call) Value {
		a := r.bind(c, 1, "", "", "")
		part, _, ok := r.window(self.(*Text), a[1], a[2])
		affixes := []Value{a[0]}
		if list, isList := a[0].(*List); isList && list.isTuple() {
			affixes = r.items(list)
		}
		return slices.ContainsFunc(affixes, func(v Value) bool {
			affix := r.text(v, c.callee).s
			r.scan(len(affix))
			return ok && has(part, affix)
		})
	}
}

// search returns where part first or last occurs in s, or -1. The library looks only for the start
// of a long part, because its worst case is the product of the two lengths and must be paid for.
func (r *renderer) search(s, part string, fromEnd bool) int {
	head := part[:min(len(part), 32)]
	lo, hi := 0, len(s)-len(part)+len(head)
	for hi-lo >= len(head) {
		var n int
		if fromEnd {
			n = strings.LastIndex(s[lo:hi], head)
			r.scan(4 * (hi - lo - n))
		} else {
			n = strings.Index(s[lo:hi], head)
			r.scan(choose(n < 0, hi-lo, n))
		}
		if n < 0 {
			break
		}
		at := lo + n
		if r.step(1 + len(part)/64); strings.HasPrefix(s[at:], part) {
			return at
		}
		if fromEnd {
			hi = at + len(head) - 1
		} else {
			lo = at + 1
		}
	}
	return -1
}

func findMethod(fromEnd, mustFind bool) function {
	return func(r *renderer, self Value, c call) Value {
		a := r.bind(c, 1, "", "", "")
		wanted := r.text(a[0], c.callee).s
		part, before, ok := r.window(self.(*Text), a[1], a[2])
		if at := r.search(part, wanted, fromEnd); ok && at >= 0 {
			r.scan(4 * at)
			return before + utf8.RuneCountInString(part[:at])
		}
		if mustFind {
			r.fail("%s did not find %s; use find, or test with `in` first", c.callee, excerpt(wanted))
		}
		return -1
	}
}

func countMethod(r *renderer, self Value, c call) Value {
	a := r.bind(c, 1, "", "", "")
	part, _, ok := r.window(self.(*Text), a[1], a[2])
	wanted, count := r.text(a[0], c.callee).s, 0
	if wanted == "" {
		r.walk(len(part))
		return choose(ok, utf8.RuneCountInString(part)+1, 0)
	}
	for at := r.search(part, wanted, false); at >= 0; at = r.search(part, wanted, false) {
		part, count = part[at+len(wanted):], count+1
	}
	return count
}

func replaceMethod(r *renderer, self Value, c call) Value {
	t, a := self.(*Text), r.bind(c, 2, "", "", "")
	old, replacement := r.text(a[0], c.callee), r.escapeFor(t, r.text(a[1], c.callee))
	return r.replace(t, old.s, replacement, r.integer(or(a[2], -1), c.callee))
}

// replace changes the first count occurrences of old, or all if count is negative.
func (r *renderer) replace(t *Text, old string, replacement *Text, count int) *Text {
	b, kept, replaced := r.builder(), 0, false
	for from := 0; count != 0 && from <= len(t.s); count-- {
		n := r.search(t.s[from:], old, false)
		if n < 0 {
			break
		}
		r.step(2)
		b.writePart(t, kept, from+n)
		b.write(replacement)
		kept, replaced = from+n+len(old), true
		if from = kept; old == "" { // "" is found between any two characters
			_, width := utf8.DecodeRuneInString(t.s[from:])
			from += max(width, 1)
		}
	}
	if !replaced {
		return t
	}
	b.writePart(t, kept, len(t.s))
	return b.done().withMarkup(t.markup)
}

func joinMethod(r *renderer, self Value, c call) Value {
	separator := self.(*Text)
	return r.join(r.items(r.bind(c, 1, "")[0]), separator, func(item Value) *Text {
		if separator.markup {
			return r.escape(item)
		}
		return r.text(item, c.callee)
	}).withMarkup(separator.markup)
}

func (r *renderer) join(items []Value, separator *Text, text func(Value) *Text) *Text {
	b := r.builder()
	for i, item := range items {
		if i > 0 {
			b.write(separator)
		}
		b.write(text(item))
	}
	return b.done()
}

func justifyMethod(align byte) function {
	return func(r *renderer, self Value, c call) Value {
		a := r.bind(c, 1, "", "")
		fill := r.text(or(a[1], oneSpace), c.callee)
		if fill.chars != 1 {
			r.fail("%s got the filling %s, but needs one character", c.callee, excerpt(fill.s))
		}
		return r.justify(self.(*Text), spec{fill: fill, width: r.integer(a[0], c.callee)}, align)
	}
}

func (r *renderer) justify(t *Text, s spec, align byte) *Text {
	padded := t
	if align == '^' && s.width > t.chars && s.width%2 == 1 && t.chars%2 == 0 { // center puts this odd one left
		padded = r.concat(choose(s.fill != nil, s.fill, oneSpace), t)
	}
	return r.pad("", padded, s, align).withMarkup(t.markup)
}

func zeroFillMethod(r *renderer, self Value, c call) Value {
	t, width := self.(*Text), r.integer(r.bind(c, 1, "")[0], c.callee)
	b, sign := r.builder(), len(leadingSign(t.s))
	b.writePart(t, 0, sign)
	b.repeat(oneZero, width-t.chars)
	b.writePart(t, sign, len(t.s))
	return b.done().withMarkup(t.markup)
}

func expandTabsMethod(r *renderer, self Value, c call) Value {
	t, tab := self.(*Text), r.integer(or(r.bind(c, 0, "tabsize")[0], 8), c.callee)
	r.step(len(t.s))
	b, column := r.builder(), 0
	for i, char := range t.s {
		if char != '\t' {
			b.writePart(t, i, i+utf8.RuneLen(char))
			column = choose(char == '\n' || char == '\r', 0, column+1)
		} else if tab > 0 {
			b.repeat(choose(t.quotedAt(i), quotedSpace, oneSpace), tab-column%tab)
			column = 0
		}
	}
	return b.done().withMarkup(t.markup)
}
