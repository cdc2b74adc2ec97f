package dsl

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/sinter/sinter/ir"
)

// anySlice stands in a tensor's name for 0, 1, 2 and so on, where a file has a stack as separate tensors.
const anySlice = ".*."

// named finds a tensor, or puts together the stack that a name with anySlice stands for.
func (x tensorIndex) named(name string) *Tensor {
	before, after, stacked := strings.Cut(name, anySlice)
	if !stacked {
		return x.byName[name]
	}
	var all endToEnd
	for {
		next := x.byName[before+"."+strconv.Itoa(len(all))+"."+after]
		if next == nil {
			break
		}
		all = append(all, next)
	}
	if all == nil {
		return nil
	}
	return &Tensor{Name: name, Shape: append([]int{len(all)}, all[0].Shape...), Format: all[0].Format, Data: all, Padded: all[0].Padded, slices: all}
}

// endToEnd reads small tensors of one size, such as biases, as one. It reads only the whole.
type endToEnd []*Tensor

func (all endToEnd) ReadAt(p []byte, offset int64) (int, error) {
	if offset != 0 || len(p)%len(all) != 0 {
		return 0, errors.New("separate tensors can only be read whole, or called as a stack of matrices")
	}
	for i, t := range all {
		size := len(p) / len(all)
		if _, err := t.Data.ReadAt(p[i*size:][:size], 0); err != nil {
			return i * size, err
		}
	}
	return len(p), nil
}

// stack describes the data of a weight of three dimensions, given the sizes of one of its matrices.
func (w *lowering) stack(ref weight, matrix ir.Tensor, shape []int) ir.Tensor {
	stack, whole, bytes := matrix, ref.tensor, int64(matrix.Format.Size(matrix.Rows*matrix.Cols))
	stack.Slices, stack.Rows = shape[0], shape[0]*matrix.Rows
	stack.Slice = func(i int) ir.Tensor {
		one, data := ref, matrix
		one.dims, one.tensor = ref.dims[1:], &Tensor{Name: whole.Name, Shape: shape[1:], Format: whole.Format}
		if whole.slices != nil {
			one.tensor = whole.slices[i]
		} else if whole.Data != nil {
			one.tensor.Data = io.NewSectionReader(whole.Data, int64(i)*bytes, bytes)
		}
		data.Open = w.opener(&one, matrix.Format, shape[1:])
		return data
	}
	stack.Slice(0) // whatever is wrong with one is wrong with all, and is reported now
	return stack
}
