package kir

import (
	"math/bits"
	"slices"
)

// Ints is an array of small integers in a block. An element is its field, shifted left, plus a bias.
type Ints struct {
	Fields      []Field
	Signed      bool // two's complement
	Shift, Bias int
}

// Width is the number of bits in a field.
func (n *Ints) Width() int { return n.Fields[0].Width() }

// Read decodes element i. Every element of an absent array is one.
func (n *Ints) Read(block []byte, i int) int32 {
	if n == nil {
		return 1
	}
	return n.value(n.Fields[i].Read(block))
}

func (n *Ints) value(raw uint32) int32 {
	v := int32(raw)
	if n.Signed {
		v = v << (32 - n.Width()) >> (32 - n.Width())
	}
	return v<<n.Shift + int32(n.Bias)
}

// values lists what an element is for each pattern of its bits.
func (n *Ints) values() (all []int32) {
	if n == nil {
		return []int32{1}
	}
	for raw := range uint32(1) << n.Width() {
		all = append(all, n.value(raw))
	}
	return all
}

// Codes is the integer of each weight of a block. It takes one of four forms.
//
//   - Plain: it is Ints.
//   - With Levels: the weight's field picks one of them.
//   - With Levels and a Grid: a field picks a point, whose coordinates pick the levels of 4 or 8 neighbouring weights.
//   - With a Radix: a field is a byte that holds a fraction of 256, and the weight is one of its digits plus Bias.
type Codes struct {
	Ints
	Levels []int8 // at most 16
	Grid   *Grid
	Radix  int
	Places []int // for each weight, the digits between the point and its own
}

// Grid is a codebook. Its coordinates are below 8.
type Grid struct {
	Points [][]uint8

	// A set flag takes its weights' levels from the upper half of the list, which most often negates them.
	// Each serves FlagSpan weights: 1, 8, 16 or 32. It is the parity of its field, which is one bit,
	// or for every eighth weight the seven flags before it.
	Flags    []Field
	FlagSpan int
}

// Digit is a digit of the fraction raw/256.
func Digit(raw uint32, radix, place int) uint32 {
	for range place {
		raw = raw * uint32(radix) & 0xff
	}
	return raw * uint32(radix) >> 8
}

// Read decodes the code of weight i.
func (c *Codes) Read(block []byte, i int) int32 {
	switch g := c.Grid; {
	case g != nil:
		size := len(g.Points[0])
		level := int(g.Points[c.Fields[i/size].Read(block)][i%size])
		if g.Flags != nil {
			level += bits.OnesCount32(g.Flags[i/g.FlagSpan].Read(block)) % 2 * len(c.Levels) / 2
		}
		return int32(c.Levels[level])
	case c.Levels != nil:
		return int32(c.Levels[c.Fields[i].Read(block)])
	case c.Radix > 0:
		return c.value(Digit(c.Fields[i].Read(block), c.Radix, c.Places[i]))
	}
	return c.Ints.Read(block, i)
}

// values lists the codes, each about as often as random bits give it.
func (c *Codes) values() (all []int32) {
	switch g := c.Grid; {
	case g != nil:
		for _, level := range slices.Concat(g.Points...) {
			if all = append(all, int32(c.Levels[level])); g.Flags != nil {
				all = append(all, int32(c.Levels[int(level)+len(c.Levels)/2]))
			}
		}
	case c.Levels != nil:
		for _, level := range c.Levels {
			all = append(all, int32(level))
		}
	case c.Radix > 0:
		for digit := range uint32(c.Radix) {
			all = append(all, c.value(digit))
		}
	default:
		return c.Ints.values()
	}
	return all
}

// Range gives the least and the greatest code.
func (c *Codes) Range() (least, most int) {
	all := c.values()
	return int(slices.Min(all)), int(slices.Max(all))
}
