// Package state owns what a sequence remembers between steps: which tokens it has seen, and the
// numbers of the pages and slots that hold their effect.
//
// Logs can be cut at any token. Cells and rings cannot, so a sequence that has them goes back only
// to a checkpoint or to its start. Only one goroutine may use a Pool and its sequences.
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

func (n *numbers) give(number int) { n.free = append(n.free, number) }

// Sequence is one conversation's state.
type Sequence struct {
	pool   *Pool
	tokens []int32
	pages  []int
	slot   int

	saved []checkpoint // shortest first
}

// checkpoint is a copy of a sequence's slot as it was at some length.
type checkpoint struct{ slot, length int }

// Checkpoints is how many a sequence keeps: a chat needs one on each side of its last message.
const Checkpoints = 2

// NewSequence starts an empty sequence.
func (p *Pool) NewSequence() *Sequence {
	const room = 4096 // tokens before the lists first grow
	return &Sequence{
		pool: p, slot: p.slots.take(),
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

// Save makes the present a checkpoint, in place of the oldest if there are too many.
func (s *Sequence) Save() error {
	if !s.pool.slotsMatter || len(s.tokens) == s.latest().length {
		return nil
	}
	if len(s.saved) == Checkpoints {
		s.pool.slots.give(s.saved[0].slot)
		s.saved = slices.Delete(s.saved, 0, 1)
	}
	slot := s.pool.slots.take()
	if err := s.pool.device.CopySlot(slot, s.slot, len(s.tokens)); err != nil {
		s.pool.slots.give(slot)
		return err
	}
	s.saved = append(s.saved, checkpoint{slot, len(s.tokens)})
	return nil
}

// latest returns the longest checkpoint, or one of no length.
func (s *Sequence) latest() checkpoint {
	if len(s.saved) == 0 {
		return checkpoint{}
	}
	return s.saved[len(s.saved)-1]
}

// Rewind goes back to the longest start of prefix that the sequence can be restored to.
// If it fails, the sequence is empty.
func (s *Sequence) Rewind(prefix []int32) error {
	keep := CommonPrefix(prefix, s.tokens)
	if keep == len(s.tokens) {
		return nil
	}
	if s.truncate(keep); !s.pool.slotsMatter {
		return nil
	}
	from := s.latest()
	if s.truncate(from.length); from.length == 0 {
		return nil
	}
	err := s.pool.device.CopySlot(s.slot, from.slot, from.length)
	if err != nil {
		s.Reset()
	}
	return err
}

// CommonPrefix counts the tokens that a and b both start with.
func CommonPrefix(a, b []int32) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// Reset empties the sequence.
func (s *Sequence) Reset() { s.truncate(0) }

// truncate gives back the pages and checkpoints past length.
func (s *Sequence) truncate(length int) {
	for s.latest().length > length {
		s.pool.slots.give(s.latest().slot)
		s.saved = s.saved[:len(s.saved)-1]
	}
	pages := (length + s.pool.pageTokens - 1) / s.pool.pageTokens
	for _, page := range slices.Backward(s.pages[pages:]) {
		s.pool.pages.give(page)
	}
	s.tokens, s.pages = s.tokens[:length], s.pages[:pages]
}

// NeedsCheckpoints reports whether sequences have state that cannot be cut at any token.
func (p *Pool) NeedsCheckpoints() bool { return p.slotsMatter }
