package jinja

import (
	"net/url"
	"strings"
)

var newline = newText("\n")

func trimFilter(r *renderer, v Value, c call) Value {
	return r.strip(r.str(v), r.bind(c, 0, "chars")[0], true, true)
}

func centerFilter(r *renderer, v Value, c call) Value {
	return r.justify(r.str(v), spec{width: r.integer(or(r.bind(c, 0, "width")[0], 80), c.callee)}, '^')
}

func replaceFilter(r *renderer, v Value, c call) Value {
	a, count := r.bind(c, 2, "old", "new", "count"), -1
	if given(a[2]) {
		count = r.integer(a[2], c.callee)
	}
	return r.replace(r.str(v).withMarkup(false), r.str(a[0]).s, r.str(a[1]), count)
}

func formatFilter(r *renderer, v Value, c call) Value {
	if len(c.names) == 0 {
		return r.percent(r.str(v), r.list(tupleOf, c.positional...))
	}
	if len(c.positional) > 0 {
		r.fail("format got both named and positional arguments; use one kind")
	}
	return r.percent(r.str(v), r.namedArguments(c))
}

func indentFilter(r *renderer, v Value, c call) Value {
	t, a := r.text(v, c.callee), r.bind(c, 0, "width", "first", "blank")
	indent, b := r.indentation(or(a[0], 4)), r.builder()
	if indent.markup && !t.markup {
		r.unsupported("indenting plain text with markup")
	}
	lines := r.lines(r.concat(t, newline), true)
	for i, v := range lines {
		line := v.(*Text)
		end := len(strings.TrimRightFunc(line.s, isLineEnd))
		if choose(i == 0, flag(a[1]), end > 0 || flag(a[2])) {
			b.write(indent)
		}
		if b.writePart(line, 0, end); i < len(lines)-1 {
			b.derived("\n", line.quotedAt(end))
		}
	}
	return b.done().withMarkup(t.markup)
}

func truncateFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "length", "killwords", "end", "leeway")
	length, end := r.integer(or(a[0], 255), c.callee), r.text(or(a[2], newText("...")), c.callee)
	leeway := r.integer(choose(given(a[3]), a[3], 5), c.callee)
	if length < end.chars || leeway < 0 {
		r.fail("truncate got length %d and leeway %d, but needs at least %d and 0", length, leeway, end.chars)
	}
	if lengthFilter(r, v) <= length+leeway {
		return v
	}
	t := r.text(v, c.callee)
	keep := r.offset(t, length-end.chars)
	if space := r.search(t.s[:keep], " ", true); space >= 0 && !flag(a[1]) {
		keep = space
	}
	return r.binary("+", r.cut(t, 0, keep), end)
}

func wordCountFilter(r *renderer, t *Text) int {
	r.step(len(t.s))
	count := 0
	for range strings.FieldsFuncSeq(t.s, func(c rune) bool { return !isWord(c) }) {
		count++
	}
	return count
}

func urlEncodeFilter(r *renderer, v Value) *Text {
	b := r.builder()
	encode := func(v Value, inQuery bool) {
		t := r.str(v)
		r.step(2 * len(t.s))
		b.escaped(t, func(c rune) string {
			switch {
			case c == '/' && !inQuery:
				return ""
			case c == ' ' && !inQuery:
				return "%20"
			}
			return url.QueryEscape(string(c))
		})
	}
	if is[*Text](v) || !iterable(v) {
		encode(v, false)
		return b.done()
	}
	for i, pair := range r.keyedPairs(v, "urlencode") {
		b.trusted(choose(i > 0, "&", ""))
		encode(pair[0], true)
		b.trusted("=")
		encode(pair[1], true)
	}
	return b.done()
}
