package cpu

import (
	"cmp"
	"slices"

	"github.com/sinter/sinter/ir/kir"
	"github.com/sinter/sinter/ir/kir/lane"
	"github.com/sinter/sinter/ir/program"
)

const (
	vectorBytes = 4 * lane.Count
	chunk       = 32 // weights in one turn of the innermost loop
	quad        = 4  // weights whose codes fill a lane's bytes
)

// piece is some bits of a field: they lie at shift in each element of a word, and belong at bit at.
type piece struct{ word, shift, bits, at int }

// fields packs count fields of a width into the elements of as few words as can be. Most lie whole,
// so a shift and a mask extract them; the others are made of the bits left at the top.
func fields(count, width, elementBits int) (list [][]piece, words int) {
	words = (count*width + elementBits - 1) / elementBits
	whole := elementBits / width
	for i := range min(count, words*whole) {
		list = append(list, []piece{{i / whole, i % whole * width, width, 0}})
	}
	for word, shift := 0, whole*width; len(list) < count; {
		var pieces []piece
		for at := 0; at < width; {
			bits := min(width-at, elementBits-shift)
			pieces, at = append(pieces, piece{word, shift, bits, at}), at+bits
			if shift += bits; shift == elementBits {
				word, shift = word+1, whole*width
			}
		}
		list = append(list, pieces)
	}
	return list, words
}

// layout is the order in which the matmul skeleton consumes a block: the groups' scales and
// minimums, in pairs; each chunk's codes, in quads; and the float scales. It has the file's size.
type layout struct {
	*kir.Format
	scales, mins [][]piece
	quads        [][]piece // of a chunk
	headWords    int
	chunkWords   int
	floats       []*kir.Float
}

func layoutOf(f *kir.Format) *layout {
	l := &layout{Format: f, floats: []*kir.Float{f.Scale}}
	if f.MinScale != nil {
		l.floats = append(l.floats, f.MinScale)
	}
	if f.Quantized() {
		l.quads, l.chunkWords = fields(chunk/quad, f.Codes.Width(), 8)
	}
	if f.GroupScales != nil {
		pairs, width := l.groups()/2, f.GroupScales.Width()
		if f.GroupMins == nil {
			l.scales, l.headWords = fields(pairs, width, 16)
		} else {
			both, words := fields(2*pairs, max(width, f.GroupMins.Width()), 16)
			l.scales, l.mins, l.headWords = both[:pairs], both[pairs:], words
		}
	}
	return l
}

func (l *layout) groups() int { return l.Block / l.Group }
func (l *layout) chunks() int { return l.Block / chunk }
func (l *layout) words() int  { return l.headWords + l.chunks()*l.chunkWords }

// floatAt is the offset of a float scale from the end of the codes. Each is a vector of its own width.
func (l *layout) floatAt(i int) (offset int) {
	for _, f := range l.floats[:i] {
		offset += f.Kind.Bits() / 8 * lane.Count
	}
	return offset
}

// Packing derives from a format's declaration the moves that take a block's bits to the layout.
func Packing(f *kir.Format) program.Packing {
	l := layoutOf(f)
	var words, shorts terms
	spread := func(list [][]piece, ints *kir.Ints, firstWord, firstElement, elementBits int) {
		perWord := 32 / elementBits
		for i, pieces := range list {
			for e := range perWord {
				from := ints.Bits[firstElement+i*perWord+e]
				for _, p := range pieces {
					for bit := range min(p.bits, len(from)-p.at) {
						words.add(from[p.at+bit], firstWord+p.word, e*elementBits+p.shift+bit)
					}
				}
			}
		}
	}
	spread(l.scales, f.GroupScales, 0, 0, 16)
	spread(l.mins, f.GroupMins, 0, 0, 16)
	for c := range l.chunks() {
		spread(l.quads, f.Codes, l.headWords+c*l.chunkWords, c*chunk, 8)
	}
	for i, float := range l.floats {
		for bit := range float.Kind.Bits() {
			if float.Kind == kir.F32 {
				words.add(8*float.At+bit, l.words()+i, bit)
			} else {
				shorts.add(8*float.At+bit, i, bit)
			}
		}
	}
	return program.Packing{
		Words: words.sorted(), Shorts: shorts.sorted(),
		Block: f.Block, FileBytes: f.Bytes, PanelBytes: l.words()*vectorBytes + l.floatAt(len(l.floats)),
	}
}

// terms holds the mask of each move: the bits that go from one word to another by one shift.
type terms map[program.Term]uint32

func (t *terms) add(from, toWord, toBit int) {
	if *t == nil {
		*t = terms{}
	}
	shift := from%32 - toBit
	(*t)[program.Term{From: from / 32, To: toWord, Right: max(shift, 0), Left: max(-shift, 0)}] |= 1 << toBit
}

func (t terms) sorted() (list []program.Term) {
	for term, mask := range t {
		term.Mask = mask
		list = append(list, term)
	}
	slices.SortFunc(list, func(a, b program.Term) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.Mask, b.Mask)) })
	return list
}
