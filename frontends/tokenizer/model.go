package tokenizer

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A model is a vocabulary and the order in which neighbours merge: by a list of pairs, or by the score of the result.
type model struct {
	ids     map[string]int32 // by the spelling in the file
	classes []class

	merges     mergeTable
	scores     []float64 // if not nil, used in place of merges
	wholeWords bool      // a word that is a token is taken without merging

	// A character with no token becomes its bytes, or else unknown, or else nothing.
	byteIDs     [256]int32
	hasBytes    bool
	unknown     int32
	fuseUnknown bool

	letterIDs [alphabetEnd]int32 // spares a lookup for each byte of byte-level text
}

// newModel returns a model with no merges yet. The classes must be final.
func newModel(ids map[string]int32, classes []class) *model {
	m := &model{ids: ids, classes: classes, unknown: -1}
	for r := range m.letterIDs {
		m.letterIDs[r] = m.lookup(string(rune(r)))
	}
	for b := range m.byteIDs {
		m.byteIDs[b] = -1
		if id, ok := ids[fmt.Sprintf("<0x%02X>", b)]; ok && classes[id] == fallback {
			m.byteIDs[b], m.hasBytes = id, true
		}
	}
	return m
}

// fallbackByte returns the byte that a spelling such as <0x41> stands for.
func fallbackByte(spelling string) (byte, bool) {
	if len(spelling) != len("<0x41>") || !strings.HasPrefix(spelling, "<0x") || spelling[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(spelling[3:5], 16, 8)
	return byte(b), err == nil
}

// lookup returns the token that merging may make of text, or -1. Text such as "<s>" or "<0x41>" must stay text.
func (m *model) lookup(text string) int32 {
	if id, ok := m.ids[text]; ok && m.mergeable(id) {
		return id
	}
	return -1
}

func (m *model) mergeable(id int32) bool { return m.classes[id] == normal || m.classes[id] == literal }

// addMerge lets joined[:cut] and joined[cut:] merge, and reports whether the result is in the vocabulary.
func (m *model) addMerge(rank int, joined []byte, cut int) bool {
	id, ok := m.ids[string(joined)]
	if ok {
		m.merges.set(id, int32(cut), int32(rank))
	}
	return ok
}

// A merger encodes words one after another, and keeps its buffers between them.
type merger struct {
	*model
	out     []int32
	word    []byte // without the characters that the vocabulary cannot spell
	symbols []symbol
	queue   queue
}

// A symbol is a stretch of the word, in a linked list. One that was merged into its left neighbour has an end of 0.
type symbol struct {
	id         int32 // -1 for a character with no token
	start, end int32
	prev, next int32 // -1 at the ends
}

// encode appends the tokens of word to out, in O(n log n): SentencePiece has no splitting, so a word may be a book.
func (m *merger) encode(word string) {
	if m.wholeWords {
		if id := m.lookup(word); id >= 0 {
			m.out = append(m.out, id)
			return
		}
	}
	m.spell(word)
	if len(m.symbols) == 0 {
		return
	}
	for i := range m.symbols {
		m.offer(int32(i))
	}
	for len(m.queue) > 0 {
		m.apply(m.queue.pop())
	}
	afterUnknown := false
	for i := int32(0); i >= 0; i = m.symbols[i].next {
		afterUnknown = m.emit(m.symbols[i], afterUnknown)
	}
}

// spell starts a word as one symbol for each character, or for each byte that is not valid UTF-8.
func (m *merger) spell(word string) {
	m.word, m.symbols = m.word[:0], m.symbols[:0]
	for word != "" {
		r, size := utf8.DecodeRuneInString(word)
		var id int32
		if r < alphabetEnd {
			id = m.letterIDs[r]
		} else {
			id = m.lookup(word[:size])
		}
		if id >= 0 || m.hasBytes || m.unknown >= 0 {
			n, start := int32(len(m.symbols)), int32(len(m.word))
			m.symbols = append(m.symbols, symbol{id, start, start + int32(size), n - 1, n + 1})
			m.word = append(m.word, word[:size]...)
		}
		word = word[size:]
	}
	if n := len(m.symbols); n > 0 {
		m.symbols[n-1].next = -1
	}
}

// offer queues the merge of symbol i with its right neighbour, if there is one.
func (m *merger) offer(i int32) {
	if i < 0 || m.symbols[i].next < 0 {
		return
	}
	left := m.symbols[i]
	right := m.symbols[left.next]
	id, ok := m.ids[string(m.word[left.start:right.end])]
	if !ok || !m.mergeable(id) {
		return
	}
	if m.scores != nil {
		m.queue.push(candidate{-m.scores[id], i, right.end, id})
	} else if found := m.merges.find(id, left.end-left.start); found != nil && left.id >= 0 && right.id >= 0 {
		m.queue.push(candidate{float64(found.rank), i, right.end, id})
	}
}

func (m *merger) apply(c candidate) {
	left := &m.symbols[c.left]
	if left.end == 0 || left.next < 0 || m.symbols[left.next].end != c.end {
		return // one of the two has merged with another since
	}
	right := &m.symbols[left.next]
	left.id, left.end, left.next = c.id, right.end, right.next
	right.end = 0
	if left.next >= 0 {
		m.symbols[left.next].prev = c.left
	}
	m.offer(left.prev)
	m.offer(c.left)
}

// emit appends the tokens of s, and reports whether the last was the unknown token.
func (m *merger) emit(s symbol, afterUnknown bool) bool {
	if s.id >= 0 {
		m.out = append(m.out, s.id)
		return false
	}
	mark := len(m.out)
	for _, b := range m.word[s.start:s.end] {
		if m.byteIDs[b] < 0 {
			m.out = m.out[:mark]
			if m.unknown >= 0 && (!afterUnknown || !m.fuseUnknown) {
				m.out = append(m.out, m.unknown)
			}
			return true
		}
		m.out = append(m.out, m.byteIDs[b])
	}
	return false
}
