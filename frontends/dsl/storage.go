package dsl

import (
	"fmt"
	"io"
	"slices"
	"unsafe"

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

// flattened says that the file has the same elements in one dimension.
func flattened(w *lowering, args []any) any {
	ref := *w.asWeight(args[0])
	ref.dims = [][]*axis{slices.Concat(ref.dims...)}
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

// A run is neighbouring columns that are neighbours in the file too.
type run struct{ from, count int }

func runsOf(places []int) (runs []run) {
	for i, at := range places {
		if i == 0 || at != places[i-1]+1 {
			runs = append(runs, run{from: at})
		}
		runs[len(runs)-1].count++
	}
	return runs
}

// cutsBlocks reports whether putting a weight in the definition's order would take blocks of that many elements apart.
func (s storage) cutsBlocks(dims [][]*axis, block int) bool {
	if s == (storage{}) || block == 1 {
		return false
	}
	return s.transposed || slices.ContainsFunc(runsOf(s.places(dims[len(dims)-1])), func(r run) bool { return r.count%block != 0 })
}

// opener returns the function that gives a weight's bytes in the definition's order.
func (w *lowering) opener(ref *weight, f *kir.Format, shape []int) func() (io.ReaderAt, error) {
	t, s, last := ref.tensor, ref.stored, len(ref.dims)-1
	if s.transposed && last != 1 {
		w.fail("only a matrix can be transposed")
	}
	return func() (io.ReaderAt, error) {
		if t.Data == nil {
			return nil, fmt.Errorf("a shape has no weights; make a model of it with `sinter synth`")
		}
		if s == (storage{}) {
			return t.Data, nil
		}
		rows, cols := s.places(slices.Concat(ref.dims[:last]...)), s.places(ref.dims[last])
		switch {
		case !s.transposed:
			return &movedRows{t.Data, rows, runsOf(cols), f, f.Size(shape[last])}, nil
		case f.Bytes == 2:
			return transpose[[2]byte](t.Data, rows, cols)
		}
		return transpose[[4]byte](t.Data, rows, cols)
	}
}

// movedRows reads whole rows, each from its place in the file, and puts their columns in order.
type movedRows struct {
	file   io.ReaderAt
	rows   []int
	cols   []run // of whole blocks
	format *kir.Format
	bytes  int // in a row
}

func (m *movedRows) ReadAt(p []byte, offset int64) (n int, err error) {
	for row := int(offset) / m.bytes; n < len(p); {
		count := 1
		for n+count*m.bytes < len(p) && m.rows[row+count] == m.rows[row]+count {
			count++
		}
		if _, err := m.file.ReadAt(p[n:n+count*m.bytes], int64(m.rows[row]*m.bytes)); err != nil {
			return n, err
		}
		n, row = n+count*m.bytes, row+count
	}
	if len(m.cols) > 1 {
		stored := make([]byte, m.bytes)
		for row := range slices.Chunk(p, m.bytes) {
			copy(stored, row)
			for _, r := range m.cols {
				row = row[copy(row, stored[m.format.Size(r.from):][:m.format.Size(r.count)]):]
			}
		}
	}
	return n, nil
}

// movedElements reads whole rows of a transposed matrix. It holds the matrix as the file has it,
// because each row has a piece in each of the file's.
type movedElements[T [2]byte | [4]byte] struct {
	file       []T
	rows, cols []int // an element is at the sum of its row's and its column's entries
}

func bytesAs[T [2]byte | [4]byte](p []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(p))), len(p)/len(element))
}

func transpose[T [2]byte | [4]byte](file io.ReaderAt, rows, cols []int) (io.ReaderAt, error) {
	var element T
	raw := make([]byte, len(rows)*len(cols)*len(element))
	if _, err := file.ReadAt(raw, 0); err != nil {
		return nil, err
	}
	for i := range cols {
		cols[i] *= len(rows)
	}
	return &movedElements[T]{bytesAs[T](raw), rows, cols}, nil
}

func (m *movedElements[T]) ReadAt(p []byte, offset int64) (int, error) {
	var element T
	to := bytesAs[T](p)
	rows := m.rows[int(offset)/len(element)/len(m.cols):][:len(to)/len(m.cols)]
	// A few columns at a time, so that a transposition uses all of each cache line on both sides.
	const strip = 16
	for first := 0; first < len(m.cols); first += strip {
		cols := m.cols[first:min(first+strip, len(m.cols))]
		for r, row := range rows {
			dst, src := to[r*len(m.cols)+first:][:len(cols)], m.file[row:]
			for c, col := range cols {
				dst[c] = src[col]
			}
		}
	}
	return len(p), nil
}
