package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

func splitMethod(fromEnd bool) function {
	return func(r *renderer, self Value, c call) Value {
		t, a := self.(*Text), r.bind(c, 0, "sep", "maxsplit")
		limit := r.integer(or(a[1], -1), c.callee)
		var parts []Value
		if given(a[0]) {
			parts = r.split(t, r.separator(a[0], c), limit, fromEnd)
		} else {
			parts = r.words(t, limit, fromEnd)
		}
		if fromEnd {
			slices.Reverse(parts)
		}
		return r.list(listOf, parts...)
	}
}

func (r *renderer) separator(v Value, c call) string {
	separator := r.text(v, c.callee).s
	if separator == "" {
		r.fail("%s got an empty separator; use |list to get the characters", c.callee)
	}
	return separator
}

// split cuts t at most limit times, or without limit if that is negative. It returns the parts in
// the order that it found them.
func (r *renderer) split(t *Text, separator string, limit int, fromEnd bool) []Value {
	var parts []Value
	lo, hi := 0, len(t.s)
	for ; limit != 0; limit-- {
		n := r.search(t.s[lo:hi], separator, fromEnd)
		if n < 0 {
			break
		}
		if at := lo + n; fromEnd {
			parts, hi = r.push(parts, r.cut(t, at+len(separator), hi)), at
		} else {
			parts, lo = r.push(parts, r.cut(t, lo, at)), at+len(separator)
		}
	}
	return append(parts, r.cut(t, lo, hi))
}

// words is split at runs of white space, where no part is empty.
func (r *renderer) words(t *Text, limit int, fromEnd bool) []Value {
	r.walk(len(t.s))
	inWord := func(c rune) bool { return !isSpace(c) }
	var parts []Value
	for lo, hi := 0, len(t.s); ; limit-- {
		if fromEnd {
			hi = len(strings.TrimRightFunc(t.s[:hi], isSpace))
		} else {
			lo = hi - len(strings.TrimLeftFunc(t.s[lo:], isSpace))
		}
		switch {
		case lo == hi:
			return parts
		case limit == 0:
			return append(parts, r.cut(t, lo, hi))
		case fromEnd:
			start := len(strings.TrimRightFunc(t.s[:hi], inWord))
			parts, hi = r.push(parts, r.cut(t, start, hi)), start
		default:
			end := hi - len(strings.TrimLeftFunc(t.s[lo:], inWord))
			parts, lo = r.push(parts, r.cut(t, lo, end)), end
		}
	}
}

func partitionMethod(fromEnd bool) function {
	return func(r *renderer, self Value, c call) Value {
		t, separator := self.(*Text), r.separator(r.bind(c, 1, "")[0], c)
		lo := r.search(t.s, separator, fromEnd)
		hi := lo + len(separator)
		if lo < 0 {
			lo = choose(fromEnd, 0, len(t.s))
			hi = lo
		}
		return r.list(tupleOf, r.cut(t, 0, lo), r.cut(t, lo, hi), r.cut(t, hi, len(t.s)))
	}
}

func splitLinesMethod(r *renderer, self Value, c call) Value {
	return r.list(listOf, r.lines(self.(*Text), flag(r.bind(c, 0, "keepends")[0]))...)
}

func isLineEnd(c rune) bool {
	return '\n' <= c && c <= '\r' || 0x1c <= c && c <= 0x1e || c == 0x85 || c == 0x2028 || c == 0x2029
}

func (r *renderer) lines(t *Text, keepEnds bool) []Value {
	r.walk(len(t.s))
	var lines []Value
	for at := 0; at < len(t.s); {
		end, next := len(t.s), len(t.s)
		if n := strings.IndexFunc(t.s[at:], isLineEnd); n >= 0 {
			end = at + n
			_, width := utf8.DecodeRuneInString(t.s[end:])
			next = end + choose(strings.HasPrefix(t.s[end:], "\r\n"), 2, width)
		}
		lines, at = r.push(lines, r.cut(t, at, choose(keepEnds, next, end))), next
	}
	return lines
}
