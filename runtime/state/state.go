// Package state owns what a sequence remembers between steps: which tokens it has seen, and the
// numbers of the pages and slots that hold their effect.
//
// Logs can be cut at any token. Cells and rings cannot, so a sequence that has them goes back only
// to its checkpoint or to its start. Only one goroutine may use a Pool and its sequences.
package state

import (
	"slices"

	"github.com/sinter/sinter/runtime/device"
)

// Pool hands out pages and slots.
type Pool struct {
	device       device.Executable
	pageTokens   int
	slotsMatter  bool
	pages, slots numbers
}

// NewPool starts with everything free. slotsMatter says whether the program has cells or rings.
func NewPool(d device.Executable, pageTokens int, slotsMatter bool) *Pool {
	return &Pool{device: d, pageTokens: pageTokens, slotsMatter: slotsMatter}
}

// numbers reuses what was given back before it counts further, so memory follows the peak in use.
type numbers struct {
	free []int
	next int
}

func (n *numbers) take() int {
	if last := len(n.free) - 1; last >= 0 {
		number := n.free[last]
		n.free = n.free[:last]
		return number
	}
	n.next++
	return n.next - 1
}

// Sequence is one conversation's state.
type Sequence struct {
	pool   *Pool
	tokens []int32
	pages  []int
	slot   int

	savedSlot, savedLength int // the checkpoint; it has no slot until the first Save
}

const noSlot = -1

// NewSequence starts an empty sequence.
func (p *Pool) NewSequence() *Sequence {
	const room = 4096 // tokens before the lists first grow
	return &Sequence{
		pool: p, slot: p.slots.take(), savedSlot: noSlot,
		tokens: make([]int32, 0, room), pages: make([]int, 0, room/p.pageTokens),
	}
}

// Tokens lists what the sequence has seen. The caller must not change it.
func (s *Sequence) Tokens() []int32 { return s.tokens }

// Extend adds tokens to the sequence and to a batch, which must then be run.
func (s *Sequence) Extend(b *device.Batch, tokens []int32) {
	pos := len(s.tokens)
	s.tokens = append(s.tokens, tokens...)
	for len(s.pages)*s.pool.pageTokens < len(s.tokens) {
		s.pages = append(s.pages, s.pool.pages.take())
	}
	b.Tokens = append(b.Tokens, tokens...)
	b.Sequences = append(b.Sequences, device.Sequence{Count: len(tokens), Pos: pos, Slot: s.slot, Pages: s.pages})
}

// Save makes the present the checkpoint.
func (s *Sequence) Save() error {
	if !s.pool.slotsMatter || len(s.tokens) == s.savedLength {
		return nil
	}
	if s.savedSlot == noSlot {
		s.savedSlot = s.pool.slots.take()
	}
	s.savedLength = 0
	if err := s.pool.device.CopySlot(s.savedSlot, s.slot, len(s.tokens)); err != nil {
		return err
	}
	s.savedLength = len(s.tokens)
	return nil
}

// Rewind goes back to the longest start of prefix that the sequence can be restored to.
func (s *Sequence) Rewind(prefix []int32) error {
	keep := 0
	for keep < min(len(prefix), len(s.tokens)) && prefix[keep] == s.tokens[keep] {
		keep++
	}
	if s.pool.slotsMatter && keep < len(s.tokens) {
		if s.savedLength > keep {
			s.savedLength = 0
		}
		if keep = s.savedLength; keep > 0 {
			if err := s.pool.device.CopySlot(s.slot, s.savedSlot, keep); err != nil {
				return err
			}
		}
	}
	s.truncate(keep)
	return nil
}

// Reset empties the sequence.
func (s *Sequence) Reset() {
	s.savedLength = 0
	s.truncate(0)
}

func (s *Sequence) truncate(length int) {
	pages := (length + s.pool.pageTokens - 1) / s.pool.pageTokens
	for _, page := range slices.Backward(s.pages[pages:]) {
		s.pool.pages.free = append(s.pool.pages.free, page)
	}
	s.tokens, s.pages = s.tokens[:length], s.pages[:pages]
}

// NeedsCheckpoints reports whether sequences have state that cannot be cut at any token.
func (p *Pool) NeedsCheckpoints() bool { return p.slotsMatter }
