package cpu

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sinter/sinter/ir/kir"
	"github.com/sinter/sinter/ir/program"
)

// Packing derives from a format's declaration the moves that take a block's bits to the layout.
func Packing(f *kir.Format) program.Packing {
	l, p := layoutOf(f), &packer{masks: map[move]uint32{}}
	for i, s := range l.scaleSlots {
		p.put(f.Scale.Fields[i], []piece{{slot: s, bits: s.laneBits}}, 0)
	}
	if f.Offset != nil {
		p.put(f.Offset.Fields[0], []piece{{slot: l.offsetSlot, bits: l.offsetSlot.laneBits}}, 0)
	}
	if l.scalePairs != nil {
		p.spread(f.GroupScales.Fields, l.scalePairs, 16)
	}
	if l.offsetPairs != nil {
		p.spread(f.GroupOffsets.Fields, l.offsetPairs, 16)
	}
	packing := program.Packing{Block: f.Block, OperandBlock: f.OperandBlock(), FileBytes: f.Bytes, PanelBytes: l.headBytes}
	if p.base = l.headBytes; l.body != nil {
		l.body.place(p)
		packing.PanelBytes += l.body.bytes()
	}
	packing.Terms = p.terms()
	return packing
}

// packer collects the bits that go from one word to one vector by one shift.
type packer struct {
	base  int // that slots' offsets count from
	masks map[move]uint32
}

type move struct {
	from  int
	to    slot
	right int
}

// put sends a field to its pieces, in the element that starts at a bit of each lane.
func (p *packer) put(field kir.Field, pieces []piece, element int) {
	positions := field.Positions()
	for _, each := range pieces {
		for bit := range min(each.bits, len(positions)-each.at) {
			from, to := positions[each.at+bit], element+each.shift+bit
			p.masks[move{from / 32, slot{p.base + each.offset, each.laneBits}, from%32 - to}] |= 1 << to
		}
	}
}

// spread gives each entry of the list as many neighbouring fields as a lane has elements.
func (p *packer) spread(fields []kir.Field, list [][]piece, elementBits int) {
	perLane := 32 / elementBits
	for i, field := range fields[:perLane*len(list)] {
		p.put(field, list[i/perLane], i%perLane*elementBits)
	}
}

func (p *packer) terms() (byWidth [3][]program.Term) {
	for m, mask := range p.masks {
		list := &byWidth[bits.TrailingZeros(uint(m.to.laneBits/8))]
		*list = append(*list, program.Term{From: m.from, To: m.to.offset, Right: max(m.right, 0), Left: max(-m.right, 0), Mask: mask})
	}
	for _, list := range byWidth {
		slices.SortFunc(list, func(a, b program.Term) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.Mask, b.Mask)) })
	}
	return byWidth
}
