package cpu

import (
	"slices"

	"github.com/sinter/sinter/ir/kir"
	"github.com/sinter/sinter/ir/kir/lane"
)

const (
	vectorBytes = 4 * lane.Count
	chunk       = 32 // weights in one turn of the innermost loop
	quad        = 4  // weights whose codes fill a lane's bytes
)

// slot is a vector in a panel, with 8, 16 or 32 bits for each lane.
type slot struct{ offset, laneBits int }

func (s slot) end() int { return s.offset + s.laneBits/8*lane.Count }

// piece is some bits of a field: they lie at shift in each element of a slot, and belong at bit at.
type piece struct {
	slot
	shift, bits, at int
}

// raised is the same field, read as if shifted left.
func raised(field []piece, by int) []piece {
	field = slices.Clone(field)
	for i := range field {
		field[i].at += by
	}
	return field
}

// fields packs count fields of a width into the elements of as few words as can be, from an offset
// to end. Most lie whole, so a shift and a mask extract them; the others are made of the bits left at the top.
func fields(offset, count, width, elementBits int) (list [][]piece, end int) {
	word := func(i int) slot { return slot{offset + i*vectorBytes, 32} }
	words, whole := (count*width+elementBits-1)/elementBits, elementBits/width
	for i := range min(count, words*whole) {
		list = append(list, []piece{{word(i / whole), i % whole * width, width, 0}})
	}
	for i, shift := 0, whole*width; len(list) < count; {
		var pieces []piece
		for at := 0; at < width; {
			bits := min(width-at, elementBits-shift)
			pieces, at = append(pieces, piece{word(i), shift, bits, at}), at+bits
			if shift += bits; shift == elementBits {
				i, shift = i+1, whole*width
			}
		}
		list = append(list, pieces)
	}
	return list, word(words).offset
}

// layout is the order in which the matmul skeleton consumes a block. Its head has the floats, and
// then the groups' integers in pairs. Its body has the weights.
type layout struct {
	*kir.Format
	scaleSlots              []slot
	offsetSlot              slot
	scalePairs, offsetPairs [][]piece
	headBytes               int
	body                    body // nil for a plain float
}

// A body is one way in which the weights of a block are stored.
type body interface {
	bytes() int
	place(p *packer) // says where each of its bits goes
}

func layoutOf(f *kir.Format) *layout {
	l := &layout{Format: f}
	for range f.Scale.Fields {
		l.scaleSlots = append(l.scaleSlots, l.addFloat(f.Scale))
	}
	if f.Offset != nil {
		l.offsetSlot = l.addFloat(f.Offset)
	}
	switch {
	case f.Elements != nil:
		l.body = smallFloats{f}
	case f.Codes == nil:
	case f.Codes.Grid != nil:
		l.body = newGridCodes(f) // which holds the group scales too
	case f.Codes.Radix > 0:
		l.body = newDigitCodes(f)
	default:
		l.body = newFieldCodes(f)
		l.addGroups()
	}
	return l
}

func (l *layout) addFloat(f *kir.Floats) slot {
	s := slot{l.headBytes, f.Kind.Bits()}
	l.headBytes = s.end()
	return s
}

func (l *layout) addGroups() {
	if l.GroupScales == nil {
		return
	}
	pairs, width := len(l.GroupScales.Fields)/2, l.GroupScales.Width()
	if l.GroupOffsets == nil {
		l.scalePairs, l.headBytes = fields(l.headBytes, pairs, width, 16)
		return
	}
	both, end := fields(l.headBytes, 2*pairs, max(width, l.GroupOffsets.Width()), 16)
	l.scalePairs, l.offsetPairs, l.headBytes = both[:pairs], both[pairs:], end
}
