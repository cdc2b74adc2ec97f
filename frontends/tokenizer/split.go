package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A splitter is one step of pre-tokenizing: it divides or rewrites words, and may reuse the slice. It is given no empty
// word and returns none. first says that the words begin the text.
type splitter func(words []string, first bool) []string

// A behavior says what becomes of the matches of a pattern. The values are the names in tokenizer.json.
type behavior string

const (
	isolated           behavior = "Isolated"
	removed            behavior = "Removed"
	contiguous         behavior = "Contiguous"
	mergedWithPrevious behavior = "MergedWithPrevious"
	mergedWithNext     behavior = "MergedWithNext"
)

// joins reports whether two neighbouring stretches, each a match or the gap between two, stay in one word.
func (b behavior) joins(leftMatches, rightMatches bool) bool {
	switch b {
	case contiguous:
		return leftMatches == rightMatches
	case mergedWithPrevious:
		return !leftMatches && rightMatches
	case mergedWithNext:
		return leftMatches && !rightMatches
	}
	return false
}

// splitBy divides each word at the matches of re. With invert, the gaps count as the matches.
func splitBy(re *regexp2.Regexp, how behavior, invert bool) splitter {
	return func(words []string, _ bool) []string {
		out := make([]string, 0, len(words))
		for _, word := range words {
			matches, err := re.FindAllStringIndex(word, -1)
			if err != nil {
				// Only a pattern from a file has a time limit. Leaving the word whole loses no text.
				out = append(out, word)
				continue
			}
			start, at, lastMatches := 0, 0, false
			stretchTo := func(end int, matches bool) {
				switch {
				case end == at:
					return
				case how == removed && matches:
				case at > 0 && how.joins(lastMatches, matches):
					out[len(out)-1] = word[start:end]
				default:
					start = at
					out = append(out, word[start:end])
				}
				at, lastMatches = end, matches
			}
			for _, match := range matches {
				stretchTo(match[0], invert)
				stretchTo(match[1], !invert)
			}
			stretchTo(len(word), invert)
		}
		return out
	}
}

// prefixWith puts prefix before each word that lacks it, or only before the one that begins the text.
func prefixWith(prefix string, onlyFirst bool) splitter {
	return func(words []string, first bool) []string {
		for i, word := range words {
			if (!onlyFirst || first && i == 0) && !strings.HasPrefix(word, prefix) {
				words[i] = prefix + word
			}
		}
		return words
	}
}

func markSpaces(words []string, _ bool) []string {
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, " ", spaceMark)
	}
	return words
}

// A long run of one character must not overflow the matcher's stack.
var unboundedStack = regexp2.OptionMaxBacktrackingStackSize(-1)

// builtin compiles one of this package's own patterns.
func builtin(pattern string) *regexp2.Regexp { return regexp2.MustCompile(pattern, unboundedStack) }

const (
	maxPatternBytes = 1 << 14
	probeTimeout    = time.Second
	matchTimeout    = 10 * time.Second // for one match; those of real patterns take microseconds
)

// compileForeign compiles a pattern from a file, which is written for Oniguruma.
func compileForeign(pattern string) (*regexp2.Regexp, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	}
	if combinesClasses(pattern) {
		return nil, errors.New("it nests or intersects character classes")
	}
	re, err := regexp2.Compile(pattern, regexp2.Multiline, unboundedStack)
	if err != nil {
		return nil, errors.New("its syntax is not understood")
	}
	// Encode cannot fail, so a pattern that backtracks without end on ordinary runs is caught here.
	var probe strings.Builder
	for _, r := range "aZ1 \n.é中" {
		probe.WriteString(strings.Repeat(string(r), 48) + "\x00")
	}
	re.MatchTimeout = probeTimeout
	if _, err := re.FindAllStringIndex(probe.String(), -1); err != nil {
		return nil, errors.New("it takes exponential time")
	}
	re.MatchTimeout = matchTimeout
	return re, nil
}

// combinesClasses finds [a[b]] and [a&&b], which regexp2 accepts with another meaning.
func combinesClasses(pattern string) bool {
	inClass := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass && (c == '[' || strings.HasPrefix(pattern[i:], "&&")):
			return true
		case c == '[' || c == ']':
			inClass = c == '['
		}
	}
	return false
}
