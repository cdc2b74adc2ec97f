package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// wrapper fills lines as Python's textwrap does.
type wrapper struct {
	r                       *renderer
	width                   int
	breakLong, breakHyphens bool
}

func wordWrapFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "width", "break_long_words", "wrapstring", "break_on_hyphens")
	w := wrapper{r, r.integer(or(a[0], 79), c.callee), truth(or(a[1], true)), truth(or(a[3], true))}
	separator := r.text(choose[Value](given(a[2]), a[2], newline), c.callee)
	return r.join(r.lines(r.text(v, c.callee), false), separator, func(paragraph Value) *Text {
		return r.join(w.wrap(paragraph.(*Text)), separator, r.str)
	})
}

func (w wrapper) wrap(t *Text) []Value {
	if w.width <= 0 {
		w.r.fail("wordwrap got the width %d, but needs at least 1", w.width)
	}
	w.r.step(4 * len(t.s))
	chars := []rune(t.s)
	ends := w.chunkEnds(chars)
	blank := func(lo, hi int) bool {
		return !slices.ContainsFunc(chars[lo:hi], func(c rune) bool {
			w.r.step(1)
			return !isSpace(c)
		})
	}
	var lines []Value
	written, offset := 0, 0 // a position in chars, and the same in bytes
	byteAt := func(i int) int {
		for ; written < i; written++ {
			offset += utf8.RuneLen(chars[written])
		}
		return offset
	}
	for at := 0; len(ends) > 0; {
		if len(lines) > 0 && blank(at, ends[0]) {
			at, ends = ends[0], ends[1:]
		}
		start, lastChunk := at, at
		for len(ends) > 0 && ends[0]-start <= w.width {
			lastChunk, at, ends = at, ends[0], ends[1:]
		}
		if len(ends) > 0 && ends[0]-at > w.width {
			if w.breakLong {
				lastChunk, at = at, at+w.breakAt(chars[at:start+w.width])
			} else if at == start {
				at, ends = ends[0], ends[1:]
			}
		}
		if end := choose(blank(lastChunk, at), lastChunk, at); end > start {
			lines = w.r.push(lines, w.r.cut(t, byteAt(start), byteAt(end)))
		}
	}
	return lines
}

// breakAt says how much of the part of a long word that fits goes on this line.
func (w wrapper) breakAt(fits []rune) int {
	if w.breakHyphens {
		for i := len(fits) - 1; i > 0; i-- {
			if fits[i] == '-' {
				return choose(strings.Trim(string(fits[:i]), "-") != "", i+1, len(fits))
			}
		}
	}
	return len(fits)
}

// chunkEnds returns the places where a line may end: around white space, after the hyphen of a
// compound word, and around a dash of two or more hyphens between words.
func (w wrapper) chunkEnds(chars []rune) []int {
	at := func(i int) rune {
		if i < 0 || i >= len(chars) {
			return 0
		}
		return chars[i]
	}
	space := func(i int) bool { return at(i) == ' ' || at(i) == '\t' }
	letter := func(i int) bool { return isWord(at(i)) && !unicode.IsDigit(at(i)) }
	var ends []int
	dashEnd := -1
	for i := 1; i <= len(chars); i++ {
		breaks := i == len(chars) || space(i-1) != space(i) || i == dashEnd
		if w.breakHyphens && at(i-1) == '-' {
			before := letter(i-2) && (letter(i-3) || at(i-3) == '-' && letter(i-4))
			breaks = breaks || before && letter(i) && (letter(i+1) || at(i+1) == '-' && letter(i+2))
		}
		if w.breakHyphens && (isWord(at(i-1)) || strings.ContainsRune(`!"'&.,?`, at(i-1))) {
			end := i
			for at(end) == '-' {
				end++
			}
			if end-i >= 2 && isWord(at(end)) {
				breaks, dashEnd = true, end
			}
		}
		if breaks {
			ends = append(ends, i)
		}
	}
	return ends
}
