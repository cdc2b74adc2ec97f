package kir

// Field is a number whose bits may lie anywhere in a block, as runs from the least significant on.
type Field []Run

// Run is some neighbouring bits. A block's bits count from the least significant of its first byte.
type Run struct{ At, Bits int }

// FieldOf makes a field of the bits at these positions.
func FieldOf(positions []int) (f Field) {
	for _, at := range positions {
		if last := len(f) - 1; last >= 0 && f[last].At+f[last].Bits == at {
			f[last].Bits++
		} else {
			f = append(f, Run{at, 1})
		}
	}
	return f
}

// Positions is the inverse of FieldOf.
func (f Field) Positions() (positions []int) {
	for _, r := range f {
		for i := range r.Bits {
			positions = append(positions, r.At+i)
		}
	}
	return positions
}

// Width is the number of bits.
func (f Field) Width() (bits int) {
	for _, r := range f {
		bits += r.Bits
	}
	return bits
}

// Read returns the bits.
func (f Field) Read(block []byte) (raw uint32) {
	shift := 0
	for _, r := range f {
		var window uint64
		for i, b := range block[r.At>>3 : (r.At+r.Bits+7)>>3] {
			window |= uint64(b) << (8 * i)
		}
		raw |= uint32(window>>(r.At&7)&(1<<r.Bits-1)) << shift
		shift += r.Bits
	}
	return raw
}

// Write stores the low bits of raw.
func (f Field) Write(block []byte, raw uint32) {
	for _, r := range f {
		mask, window := uint64(1<<r.Bits-1)<<(r.At&7), uint64(raw)<<(r.At&7)
		for i := r.At >> 3; mask != 0; i, mask, window = i+1, mask>>8, window>>8 {
			block[i] = block[i]&^byte(mask) | byte(window&mask)
		}
		raw >>= r.Bits
	}
}
