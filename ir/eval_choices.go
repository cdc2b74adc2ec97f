package ir

import (
	"cmp"
	"slices"

	"github.com/sinter/sinter/ir/kir/lane"
)

func (e *Evaluator) top(n *Node) (out data) {
	axes := n.Result().Axes
	picks := axes[len(axes)-1]
	for row := range slices.Chunk(e.arranged(n.Args[0], axes.Replace(picks, n.Axis)), n.Axis.Size) {
		order := make(data, len(row))
		for i := range order {
			order[i] = uint32(i)
		}
		slices.SortStableFunc(order, func(a, b uint32) int { return cmp.Compare(lane.Rank(row[b]), lane.Rank(row[a])) })
		out = append(out, order[:picks.Size]...)
	}
	return out
}

func (e *Evaluator) take(n *Node) (out data) {
	x, axes := n.Args[0], n.Result().Axes
	strides, chosen := x.Axes.Dense(), e.arranged(n.Args[1], axes)
	for i, at := range offsets(axes, strides) {
		out = append(out, e.value(x)[at+int(chosen[i])*strides[n.Axis]])
	}
	return out
}

// withStack applies a weight, or makes one product for each of a stack's matrices that the node names.
func (e *Evaluator) withStack(n *Node, w *Weight) (out data, err error) {
	var x data
	if n.Op != Read {
		x = e.value(n.Args[0])
	}
	t := e.bind(w, e.layer)
	if w.Stack == nil {
		return e.withWeight(n, t, slice{Weight: w}, x)
	}
	operands := slices.Collect(slices.Chunk(x, len(x)/(n.Args[0].Axes.Size()/w.In.Size())))
	for i := range n.Products().Size() {
		index := i
		if len(n.Args) > 1 {
			index = int(e.value(n.Args[1])[i])
		}
		y, err := e.withWeight(n, t.Slice(index), slice{w, index}, operands[i%len(operands)])
		if err != nil {
			return nil, err
		}
		out = append(out, y...)
	}
	return out, nil
}
