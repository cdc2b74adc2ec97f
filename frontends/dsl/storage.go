package dsl

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/sinter/sinter/ir/kir"
)

// storage says how a safetensors file's order of elements differs from the definition's.
type storage struct {
	transposed   bool
	halves       *axis // the file has this axis's even elements first, then its odd ones
	outer, inner *axis // where the definition has `inner outer`, the file has `outer inner`
}

func transposed(w *lowering, args []any) any {
	ref := *w.asWeight(args[0])
	ref.stored.transposed = true
	return &ref
}

func interleaved(w *lowering, args []any) any {
	ref := *w.asWeight(args[0])
	if ref.stored.halves = w.axis(args[1]); ref.stored.halves.Size%2 != 0 {
		panic(w.mismatch("%s is odd, so it has no two halves", ref.stored.halves.explain(float64(ref.stored.halves.Size))))
	}
	return &ref
}

// places lists, for each index of a product of axes, its index in the file.
func (s storage) places(axes []*axis) []int {
	list := []int{0}
	for i := 0; i < len(axes); i++ {
		var own []int
		switch a := axes[i]; {
		case s.inner != nil && a.Axis == s.inner.Axis && i+1 < len(axes) && axes[i+1].Axis == s.outer.Axis:
			i++
			for k := range a.Size * s.outer.Size {
				own = append(own, k%s.outer.Size*a.Size+k/s.outer.Size)
			}
		case s.halves != nil && a.Axis == s.halves.Axis:
			for k := range a.Size {
				own = append(own, k%2*(a.Size/2)+k/2)
			}
		case a.parts != nil:
			for _, part := range a.parts {
				offset := len(own)
				for _, at := range s.places(part) {
					own = append(own, offset+at)
				}
			}
		default:
			for k := range a.Size {
				own = append(own, k)
			}
		}
		longer := make([]int, 0, len(list)*len(own))
		for _, outer := range list {
			for _, at := range own {
				longer = append(longer, outer*len(own)+at)
			}
		}
		list = longer
	}
	return list
}

// opener returns the function that gives a weight's bytes in the definition's order.
func (w *lowering) opener(ref *weight, f *kir.Format, shape []int) func() (io.ReaderAt, error) {
	t, s, last := ref.tensor, ref.stored, len(ref.dims)-1
	if s != (storage{}) && f.Quantized() || s.transposed && last != 1 {
		w.fail("only floats can be reordered, and only a matrix transposed")
	}
	return func() (io.ReaderAt, error) {
		if t.Data == nil {
			return nil, fmt.Errorf("a shape has no weights; make a model of it with `sinter synth`")
		}
		if s == (storage{}) {
			return t.Data, nil
		}
		rows, cols := s.places(slices.Concat(ref.dims[:last]...)), s.places(ref.dims[last])
		if !s.transposed && slices.IsSorted(cols) {
			return &movedRows{t.Data, rows, f.Size(shape[last])}, nil
		}
		return rearrange(t.Data, rows, cols, s.transposed, f.Bytes)
	}
}

// movedRows reads whole rows, each from its place in the file.
type movedRows struct {
	file  io.ReaderAt
	rows  []int
	bytes int
}

func (m *movedRows) ReadAt(p []byte, offset int64) (n int, err error) {
	for row := int(offset) / m.bytes; n < len(p); {
		run := 1
		for n+run*m.bytes < len(p) && m.rows[row+run] == m.rows[row]+run {
			run++
		}
		if _, err := m.file.ReadAt(p[n:n+run*m.bytes], int64(m.rows[row]*m.bytes)); err != nil {
			return n, err
		}
		n, row = n+run*m.bytes, row+run
	}
	return n, nil
}

func rearrange(file io.ReaderAt, rows, cols []int, transposed bool, size int) (io.ReaderAt, error) {
	from, to := make([]byte, len(rows)*len(cols)*size), make([]byte, len(rows)*len(cols)*size)
	if _, err := file.ReadAt(from, 0); err != nil {
		return nil, err
	}
	rowStride, colStride := len(cols)*size, size
	if transposed {
		rowStride, colStride = size, len(rows)*size
	}
	const strip = 16 // rows at a time, so that a transposition uses all of each cache line
	for first := 0; first < len(rows); first += strip {
		for c, col := range cols {
			for r := first; r < min(first+strip, len(rows)); r++ {
				dst, src := to[(r*len(cols)+c)*size:], from[rows[r]*rowStride+col*colStride:]
				if size == 4 {
					*(*[4]byte)(dst) = [4]byte(src)
				} else {
					*(*[2]byte)(dst) = [2]byte(src)
				}
			}
		}
	}
	return bytes.NewReader(to), nil
}
