package dsl

import "github.com/sinter/sinter/ir"

// top gives the indexes of the largest elements along an axis, one for each index of another.
func top(w *lowering, args []any) any {
	over, picks := w.axis(args[1]), w.axis(args[2])
	x := w.having(w.tensor(args[0]), over.Axis)
	if picks.Size > over.Size && (over.ofModel || picks.ofModel) {
		panic(w.mismatch("its metadata gives %s, so it picks more than there are; the file may be damaged", explainAll([]*axis{picks, over})))
	} else if picks.Size > over.Size || x.Axes.Has(picks.Axis) {
		w.fail("top needs a new axis for its picks, no longer than %s", over.declared)
	}
	if x.Rows != ir.Tokens {
		x = w.perToken(x, x.Axes)
	}
	n := &ir.Node{Op: ir.Top, Args: []*ir.Value{x}, Axis: over.Axis}
	return w.emit(n, ir.Type{Elem: ir.I32, Rows: ir.Tokens, Axes: append(x.Axes.Without(over.Axis), picks.Axis)})
}

func take(w *lowering, args []any) any {
	x, over := w.tensor(args[0]), w.axis(args[1])
	if index, ok := args[2].(*ir.Value); ok {
		return w.take(x, []*axis{over}, index)
	}
	at := w.number(args[2])
	if at != float64(int(at)) || at < 0 || int(at) >= over.Size {
		w.fail("%v is not an index of %s, which has %d elements", at, over.declared, over.Size)
	}
	if int(at) != w.layer || over.Size != w.model.Layers {
		return w.slice(x, over.Axis, ir.View{Offset: int(at)})
	}
	// The layer's number is a value and not an offset, so that layers still share a body.
	return w.take(x, []*axis{over}, w.emit(&ir.Node{Op: ir.Depth, Axis: over.Axis}, ir.Type{Elem: ir.I32}))
}

func (w *lowering) checkIndex(index *ir.Value, over []*axis) {
	if !index.Is(ir.Top) && !index.Is(ir.Depth) || len(over) != 1 || index.Def.Axis.Size != over[0].Size || index.Axes.Has(over[0].Axis) {
		w.fail("[%s] is indexed by %s; use a result of top over one axis of that size", plainAxes(over), describe(index))
	}
}

func (w *lowering) take(x *ir.Value, over []*axis, index *ir.Value) *ir.Value {
	w.checkIndex(index, over)
	a := over[0].Axis
	axes := w.having(x, a).Axes.Replace(a, index.Axes.Without(x.Axes...)...)
	return w.emit(&ir.Node{Op: ir.Take, Args: []*ir.Value{x, index}, Axis: a}, floatType(max(x.Rows, index.Rows), axes))
}
