package quantized

import (
	"io"
	"slices"
	"sync"

	"github.com/sinter/sinter/frontends/safetensors"
)

// A plane is a stored tensor that gives each block of a weight one piece. The blocks of a tile all get the same.
type plane struct {
	data                 io.ReaderAt
	bytes, rowBytes      int // of a piece, and of a row of data, whose last piece may be short
	tileRows, tileBlocks int
}

// rowsOf is the plane of a tensor that has a row for each of the weight's, and a piece for each block.
func rowsOf(t safetensors.Tensor, w *weight, bytes int) plane {
	rows := product(w.shape[:len(w.shape)-1])
	return plane{data: t.Data, bytes: bytes, rowBytes: int(t.Data.Size() / int64(rows)), tileRows: 1, tileBlocks: 1}
}

// start gives a weight its format and its codes, which come first in a block of every format here.
func (w *weight) start(format string, block int, codes safetensors.Tensor, bits int) {
	w.format, w.block, w.planes = format, block, []plane{rowsOf(codes, w, block*bits/8)}
}

// blockReader reads a weight as rows of blocks. It holds no more than a few rows at a time, and is safe for concurrent use.
type blockReader struct {
	planes             []plane
	rows               int // of one matrix
	blocks, blockBytes int // blocks in a row, and bytes in each
}

const chunkBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *blockReader) ReadAt(p []byte, offset int64) (n int, err error) {
	rowBytes := r.blocks * r.blockBytes
	for n < len(p) {
		at := offset + int64(n)
		row, skip := int(at/int64(rowBytes)), int(at%int64(rowBytes))
		if rest := len(p) - n; skip == 0 && rest >= rowBytes {
			size := min(rest/rowBytes, ceilDiv(chunkBytes, rowBytes)) * rowBytes
			err, n = r.readRows(p[n:n+size], row), n+size
		} else {
			whole := make([]byte, rowBytes)
			err = r.readRows(whole, row)
			n += copy(p[n:], whole[skip:])
		}
		if err != nil {
			return int(at - offset), err
		}
	}
	return n, nil
}

func (r *blockReader) readRows(dst []byte, first int) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	rowBytes, within := r.blocks*r.blockBytes, 0
	rows := len(dst) / rowBytes
	for _, p := range r.planes {
		// Tiles start anew with each matrix of a stack.
		storedRow := func(row int) int { return row/r.rows*ceilDiv(r.rows, p.tileRows) + row%r.rows/p.tileRows }
		base := storedRow(first)
		size := (storedRow(first+rows-1) + 1 - base) * p.rowBytes
		*buffer = slices.Grow((*buffer)[:0], size)[:size]
		if _, err := p.data.ReadAt(*buffer, int64(base)*int64(p.rowBytes)); err != nil {
			return err
		}
		for row := range rows {
			p.spread(dst[row*rowBytes+within:(row+1)*rowBytes], (*buffer)[(storedRow(first+row)-base)*p.rowBytes:][:p.rowBytes], r.blockBytes)
		}
		within += p.bytes
	}
	return nil
}

// spread copies the pieces of one row to every stride bytes of dst.
func (p plane) spread(dst, src []byte, stride int) {
	for at, uses := 0, 0; at < len(dst); at += stride {
		piece := dst[at : at+p.bytes]
		n := copy(piece, src)
		if n < len(piece) {
			clear(piece[n:])
		}
		if uses++; uses == p.tileBlocks {
			src, uses = src[n:], 0
		}
	}
}
