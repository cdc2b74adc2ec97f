package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// casing maps a string to one case with Unicode's full rules, as Python does: "ß" becomes "SS".
type casing struct {
	ascii func(string) string
	full  func() cases.Caser // a Caser has state, so each use makes its own
}

var (
	toUpper = casing{strings.ToUpper, func() cases.Caser { return cases.Upper(language.Und) }}
	toLower = casing{strings.ToLower, func() cases.Caser { return cases.Lower(language.Und) }}
	toTitle = casing{strings.ToUpper, func() cases.Caser { return cases.Title(language.Und) }} // for one character
	toFold  = casing{strings.ToLower, func() cases.Caser { return cases.Fold() }}
)

// cased adds the bytes of t from lo to hi in another case.
func (b *builder) cased(t *Text, lo, hi int, to casing) {
	part := Text{s: t.s[lo:hi]}
	if t.mask != "" {
		part.mask = t.mask[lo:hi]
	}
	part.eachRun(func(lo, hi int, quoted bool) {
		run := part.s[lo:hi]
		b.r.walk(8 + len(run))
		if utf8.RuneCountInString(run) == len(run) {
			b.derived(to.ascii(run), quoted)
		} else {
			b.r.walk(32 + len(run))
			b.derived(to.full().String(run), quoted)
		}
	})
}

func (to casing) of(r *renderer, t *Text) *Text {
	b := r.builder()
	b.cased(t, 0, len(t.s), to)
	return b.done().withMarkup(t.markup)
}

// recase gives the first character of each word one case and the rest lower case.
func (r *renderer) recase(t *Text, first casing, startsWord func(previous, c rune) bool) *Text {
	r.walk(len(t.s))
	b, done, previous := r.builder(), 0, ' '
	for i, c := range t.s {
		if i == 0 || startsWord(previous, c) {
			b.cased(t, done, i, toLower)
			done = i + utf8.RuneLen(c)
			b.cased(t, i, done, first)
		}
		previous = c
	}
	b.cased(t, done, len(t.s), toLower)
	return b.done().withMarkup(t.markup)
}

func capitalize(r *renderer, t *Text) *Text {
	return r.recase(t, toTitle, func(_, _ rune) bool { return false })
}

// titleMethod starts a word after any character without case, so "it's" becomes "It'S".
func titleMethod(r *renderer, t *Text) *Text {
	return r.recase(t, toTitle, func(previous, c rune) bool { return !isCased(previous) && isCased(c) })
}

// titleFilter starts a word only after white space, a dash or an opening bracket.
func titleFilter(r *renderer, t *Text) *Text {
	return r.recase(t, toUpper, func(previous, _ rune) bool {
		return isSpace(previous) || strings.ContainsRune("-({[<", previous)
	}).withMarkup(false)
}

func swapCase(r *renderer, t *Text) *Text {
	b := r.builder()
	for i, c := range t.s {
		if end := i + utf8.RuneLen(c); unicode.IsTitle(c) {
			b.writePart(t, i, end)
		} else {
			b.cased(t, i, end, choose(isUpper(c), toLower, toUpper))
		}
	}
	return b.done().withMarkup(t.markup)
}

func isUpper(c rune) bool { return unicode.IsUpper(c) || unicode.Is(unicode.Other_Uppercase, c) }
func isLower(c rune) bool { return unicode.IsLower(c) || unicode.Is(unicode.Other_Lowercase, c) }
func isCased(c rune) bool { return isLower(c) || isUpper(c) || unicode.IsTitle(c) }

// allCased reports whether t has characters with case, and all of them pass the test.
func allCased(test func(rune) bool) func(*renderer, *Text) bool {
	return func(r *renderer, t *Text) bool {
		r.step(2 * len(t.s))
		return strings.ContainsFunc(t.s, test) && !strings.ContainsFunc(t.s, func(c rune) bool { return isCased(c) && !test(c) })
	}
}

func isTitled(r *renderer, t *Text) bool {
	r.step(2 * len(t.s))
	inWord := false
	for _, c := range t.s {
		if isCased(c) && isLower(c) != inWord {
			return false
		}
		inWord = isCased(c)
	}
	return strings.ContainsFunc(t.s, isCased)
}
