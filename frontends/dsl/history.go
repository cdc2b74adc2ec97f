package dsl

import (
	"math"
	"slices"
	"strings"

	"github.com/sinter/sinter/ir"
)

// history is a value at every position so far. It joins the graph when attend says how it is laid out.
type history struct {
	of *ir.Value
	reach

	// One that a layer assigns to a variable can be read by later layers too.
	label string
	layer int
	kept  *ir.Value
}

// reach says which positions a query sees.
type reach struct {
	window, since int
	ahead         bool
}

func past(w *lowering, args []any) any {
	x := w.tensor(args[0])
	if x.Rows != ir.Tokens {
		w.fail("past takes a value that depends on the token")
	}
	if len(args) == 1 {
		return &history{of: x, layer: w.layer}
	}
	if a, ok := args[1].(*axis); ok {
		return w.emit(&ir.Node{Op: ir.Recent, Args: []*ir.Value{x}, Axis: a.Axis}, floatType(ir.Tokens, append(ir.Axes{a.Axis}, x.Axes...)))
	}
	return &history{of: x, reach: reach{window: w.whole(args[1], "a whole number of positions for a window")}, layer: w.layer}
}

func since(w *lowering, args []any) any {
	h := past(w, args[:1]).(*history)
	h.since = w.whole(args[1], "a position")
	return h
}

func ahead(w *lowering, args []any) any {
	h, ok := past(w, args).(*history)
	if !ok {
		w.fail("ahead takes a number of positions, and not an axis")
	}
	h.ahead, w.onlyForHeads = true, "ahead"
	return h
}

func (w *lowering) whole(v any, wanted string) int {
	x := w.number(v)
	if x != math.Trunc(x) || x < 0 || x > math.MaxInt32 {
		w.refuse(x, wanted)
	}
	return int(x)
}

// attend contracts q and k over an axis. The other axes of k are heads, and q's further axes share a head.
func attend(w *lowering, args []any) any {
	k, keysOK := args[1].(*history)
	v, valuesOK := args[2].(*history)
	if !keysOK || !valuesOK || k.reach != v.reach {
		w.fail("attend takes past(k) and past(v), with the same window")
	}
	width := w.axis(args[3]).Axis
	heads := w.having(k.of, width).Axes.Without(width)
	q, out := w.having(w.tensor(args[0]), k.of.Axes...), w.having(v.of, heads...).Axes.Without(heads...)
	if len(out) != 1 {
		w.fail("the values must have the keys' heads [%s] and one more axis, but are %s", heads, v.of.Type)
	}
	queries := slices.Concat(heads, q.Axes.Without(k.of.Axes...))
	n := &ir.Node{Op: ir.Attend, Window: k.window, Since: k.since, Ahead: k.ahead}
	n.Args = []*ir.Value{
		w.perToken(q, slices.Concat(queries, ir.Axes{width})),
		w.keep(k, "keys", slices.Concat(heads, ir.Axes{width})), w.keep(v, "values", slices.Concat(heads, out)),
	}
	if len(args) > 4 {
		sinks := w.tensor(args[4])
		if sinks.Rows != ir.Fixed || !sinks.Axes.Within(queries) {
			w.fail("the sinks must be the same for every token, with no axes but [%s], and are %s", queries, sinks.Type)
		}
		n.Args = append(n.Args, w.copyTo(sinks, queries, ir.Fixed))
	}
	return w.emit(n, floatType(ir.Tokens, slices.Concat(queries, out)))
}

func (w *lowering) keep(h *history, name string, axes ir.Axes) *ir.Value {
	n := &ir.Node{Op: ir.Borrow, Label: h.label}
	switch {
	case h.layer == w.layer || h.layer == noLayer:
		if n.Op, n.Args = ir.Past, []*ir.Value{w.arranged(h.of, axes)}; h.kept != nil {
			n.Label = "" // later layers get it as it was first read
		}
	case h.kept == nil || !slices.Equal(h.kept.Axes, axes) || !strings.HasPrefix(h.kept.Name, name):
		w.fail("layer %d must attend to %s as this one does, or else there is nothing to share", h.layer, h.label)
	}
	w.place(n)
	v := w.body.Define(n, name, ir.Type{Storage: ir.History, Elem: ir.F32, Rows: ir.Tokens, Axes: axes})
	if h.kept == nil {
		h.kept = v
	}
	return v
}

// lend makes the histories that a layer has named visible to the layers after it.
func lend(layer, later *scope) {
	for name, v := range layer.vars {
		if h, ok := v.(*history); ok && h.label == name {
			later.vars[name] = h
		}
	}
}
