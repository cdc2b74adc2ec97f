package tokenizer

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxAddedBytes bounds the work of matching at one place in the text.
const maxAddedBytes = 1024

// An addedToken is matched whole, before the text is split.
type addedToken struct {
	id             int32
	control        bool
	lstrip, rstrip bool // swallows the white space on that side
	singleWord     bool // does not match inside a word
}

// A matcher finds added tokens: the leftmost, and of those the longest.
type matcher struct {
	tokens  map[string]addedToken
	lengths [256][]int // of the tokens that start with each byte, rising
}

func (m *matcher) add(text string, token addedToken) error {
	if len(text) > maxAddedBytes {
		return fmt.Errorf("added token %d has %d bytes, more than the limit of %d; %s", token.id, len(text), maxAddedBytes, cureDamaged)
	}
	if text == "" {
		return nil
	}
	if m.tokens == nil {
		m.tokens = map[string]addedToken{}
	}
	m.tokens[text] = token
	lengths := &m.lengths[text[0]]
	if i, found := slices.BinarySearch(*lengths, len(text)); !found {
		*lengths = slices.Insert(*lengths, i, len(text))
	}
	return nil
}

// A segment is an added token, or, if id is negative, a stretch of text between them that is not empty.
type segment struct {
	id    int32
	text  string
	first bool // nothing comes before it
}

// cut divides text at the added tokens. It asks allowed about the byte range of each control token.
func (m *matcher) cut(text string, allowed func(start, end int) bool) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		done := 0
		for at := 0; at < len(text); {
			token, end := m.longest(text, at, allowed)
			if end == at {
				at++
				continue
			}
			before := text[done:at]
			if token.lstrip {
				before = strings.TrimRightFunc(before, unicode.IsSpace)
			}
			if token.rstrip {
				end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
			}
			if before != "" && !yield(segment{-1, before, done == 0}) || !yield(segment{id: token.id}) {
				return
			}
			at, done = end, end
		}
		if done < len(text) {
			yield(segment{-1, text[done:], done == 0})
		}
	}
}

// longest returns the token that starts at start and where it ends, which is start if there is none.
func (m *matcher) longest(text string, start int, allowed func(start, end int) bool) (addedToken, int) {
	for _, length := range slices.Backward(m.lengths[text[start]]) {
		end := start + length
		if end > len(text) {
			continue
		}
		token, found := m.tokens[text[start:end]]
		if found && (!token.control || allowed(start, end)) && (!token.singleWord || standsAlone(text, start, end)) {
			return token, end
		}
	}
	return addedToken{}, start
}

func standsAlone(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	inWord := func(r rune) bool { return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc) }
	return !inWord(before) && !inWord(after)
}
