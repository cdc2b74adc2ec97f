package state

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sinter/sinter/runtime/device"
)

const testPageTokens = 4

// recorder is a device whose state is the tokens themselves, so any mix-up of memory shows.
type recorder struct {
	device.Executable
	slots    map[int][]int32
	pages    map[int][testPageTokens]int32
	failCopy bool
}

var errCopy = errors.New("out of memory")

func newRecorder() *recorder {
	return &recorder{slots: map[int][]int32{}, pages: map[int][testPageTokens]int32{}}
}

func (r *recorder) CopySlot(to, from, length int) error {
	if r.failCopy {
		r.slots[to] = []int32{-1}
		return errCopy
	}
	r.slots[to] = slices.Clone(r.slots[from][:length])
	return nil
}

func (r *recorder) feed(s *Sequence, tokens ...int32) {
	var b device.Batch
	s.Extend(&b, tokens)
	at := b.Sequences[0]
	if at.Pos == 0 {
		r.slots[at.Slot] = nil
	}
	r.slots[at.Slot] = append(r.slots[at.Slot], b.Tokens[:at.Count]...)
	for i, id := range b.Tokens {
		number := at.Pages[(at.Pos+i)/testPageTokens]
		page := r.pages[number]
		page[(at.Pos+i)%testPageTokens] = id
		r.pages[number] = page
	}
}

// log reads a sequence's tokens back from its pages.
func (r *recorder) log(s *Sequence) (tokens []int32) {
	for _, number := range s.pages {
		page := r.pages[number]
		tokens = append(tokens, page[:]...)
	}
	return tokens[:len(s.Tokens())]
}

// plain is what a sequence should do, with no pages or slots.
type plain struct {
	tokens []int32
	saved  []int // lengths
}

func (p *plain) save() {
	if len(p.tokens) > 0 && !slices.Contains(p.saved, len(p.tokens)) {
		p.saved = append(p.saved, len(p.tokens))
		p.saved = p.saved[max(0, len(p.saved)-Checkpoints):]
	}
}

func (p *plain) rewind(prefix []int32, anywhere bool) {
	n := len(p.tokens)
	for n > 0 {
		reachable := anywhere || n == len(p.tokens) || slices.Contains(p.saved, n)
		if reachable && n <= len(prefix) && slices.Equal(prefix[:n], p.tokens[:n]) {
			break
		}
		n--
	}
	p.tokens, p.saved = p.tokens[:n], slices.DeleteFunc(p.saved, func(length int) bool { return length > n })
}

func TestSequencesAgreeWithAPlainModel(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { walk(t, rand.New(rand.NewPCG(seed, 0)), seed%2 == 0) })
	}
}

// walk makes random calls on sequences that share a pool, and checks all of them after each.
func walk(t *testing.T, random *rand.Rand, slotsMatter bool) {
	d := newRecorder()
	pool := NewPool(d, testPageTokens, slotsMatter)
	sequences := []*Sequence{pool.NewSequence(), pool.NewSequence(), pool.NewSequence()}
	models := make([]plain, len(sequences))
	draw := func(n int) (tokens []int32) {
		for range n {
			tokens = append(tokens, random.Int32N(3))
		}
		return tokens
	}
	peakPages := 0
	for step := range 300 {
		var err error
		i := random.IntN(len(sequences))
		switch s, p, action := sequences[i], &models[i], random.IntN(20); {
		case action < 9:
			tokens := draw(1 + random.IntN(9))
			d.feed(s, tokens...)
			p.tokens = append(p.tokens, tokens...)
		case action < 14:
			err = s.Save()
			p.save()
		case action < 19:
			prefix := slices.Concat(p.tokens[:max(0, len(p.tokens)-random.IntN(12))], draw(random.IntN(4)))
			err = s.Rewind(prefix)
			p.rewind(prefix, !slotsMatter)
		default:
			s.Reset()
			*p = plain{}
		}
		if err != nil {
			t.Fatal(err)
		}

		pages := 0
		for i, s := range sequences {
			want := models[i].tokens
			if !slices.Equal(s.Tokens(), want) || !slices.Equal(d.log(s), want) {
				t.Fatalf("step %d: sequence %d has %v and its pages %v, want %v", step, i, s.Tokens(), d.log(s), want)
			}
			if slotsMatter && len(want) > 0 && !slices.Equal(d.slots[s.slot], want) {
				t.Fatalf("step %d: the slot of sequence %d has %v, want %v", step, i, d.slots[s.slot], want)
			}
			pages += (len(want) + testPageTokens - 1) / testPageTokens
		}
		peakPages = max(peakPages, pages)
	}
	if len(d.pages) != peakPages || len(d.slots) > len(sequences)*(1+Checkpoints) {
		t.Errorf("%d pages and %d slots got memory, for a peak of %d pages in %d sequences", len(d.pages), len(d.slots), peakPages, len(sequences))
	}
}

func TestAFailedCopyIsNeverUsed(t *testing.T) {
	d := newRecorder()
	s := NewPool(d, testPageTokens, true).NewSequence()
	expect := func(err, wantErr error, want ...int32) {
		t.Helper()
		if !errors.Is(err, wantErr) || !slices.Equal(s.Tokens(), want) {
			t.Fatalf("got %v and the error %v, want %v and %v", s.Tokens(), err, want, wantErr)
		}
	}
	d.feed(s, 1, 2)
	expect(s.Save(), nil, 1, 2)

	d.feed(s, 3)
	d.failCopy = true
	expect(s.Save(), errCopy, 1, 2, 3)
	d.failCopy = false
	d.feed(s, 4)
	expect(s.Rewind([]int32{1, 2, 3}), nil, 1, 2)

	d.feed(s, 5)
	d.failCopy = true
	expect(s.Rewind([]int32{1, 2}), errCopy)
}
