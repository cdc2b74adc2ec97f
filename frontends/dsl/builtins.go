package dsl

import (
	"slices"

	"github.com/sinter/sinter/ir"
	"github.com/sinter/sinter/ir/kir"
)

type builtin struct {
	usage       string
	least, most int
	call        func(w *lowering, args []any) any
}

var builtins map[string]builtin

func init() { // the table's functions refer back to it
	const many = 32
	builtins = map[string]builtin{
		"pow":         {"pow(x, y)", 2, 2, func(w *lowering, args []any) any { return w.function("pow", args...) }},
		"sum":         {"sum(x, axis...)", 2, many, reduction(ir.Sum)},
		"peak":        {"peak(x, axis...)", 2, many, reduction(ir.Peak)},
		"iota":        {"iota(axis)", 1, 1, iotaOf},
		"axes":        {"axes(x)", 1, 1, axesOf},
		"split":       {"split(x, axis)", 2, 2, split},
		"join":        {"join(axis, part...)", 2, many, join},
		"rotate":      {"rotate(x, axis, angle, halves or pairs[, gain])", 4, 5, rotate},
		"past":        {"past(x), past(x, window) or past(x, axis)", 1, 2, past},
		"since":       {"since(x, position)", 2, 2, since},
		"ahead":       {"ahead(x) or ahead(x, window)", 1, 2, ahead},
		"tapped":      {"tapped(axis) or tapped(axis, taps, layers)", 1, 3, tapped},
		"attend":      {"attend(q, past(k), past(v), axis), or with sinks after those", 4, 5, attend},
		"top":         {"top(x, axis, picks)", 3, 3, top},
		"take":        {"take(x, axis, indexes)", 3, 3, take},
		"rows":        {"rows(@weight)", 1, 1, rowsOf},
		"columns":     {"columns(@weight)", 1, 1, columnsOf},
		"transposed":  {"transposed(@tensor)", 1, 1, transposed},
		"flattened":   {"flattened(@tensor)", 1, 1, flattened},
		"interleaved": {"interleaved(@tensor, axis)", 2, 2, interleaved},
	}
	for name, arity := range kir.Functions {
		if name != "float" {
			usage := name + []string{"(x)", "(x, y)"}[arity-1]
			builtins[name] = builtin{usage, arity, arity, func(w *lowering, args []any) any { return w.function(name, args...) }}
		}
	}
}

func reduction(op ir.Op) func(*lowering, []any) any {
	return func(w *lowering, args []any) any {
		var over ir.Axes
		for _, v := range args[1:] {
			if list, ok := v.(ir.Axes); ok {
				over = append(over, list...)
			} else {
				over = append(over, w.axis(v).Axis)
			}
		}
		return w.reduce(op, w.tensor(args[0]), over)
	}
}

func iotaOf(w *lowering, args []any) any {
	return w.emit(&ir.Node{Op: ir.Iota}, floatType(ir.Fixed, ir.Axes{w.axis(args[0]).Axis}))
}

func axesOf(w *lowering, args []any) any {
	if ref, ok := args[0].(*weight); ok && ref.index == nil {
		return plainAxes(slices.Concat(ref.dims...))
	}
	return w.tensor(args[0]).Axes
}

func split(w *lowering, args []any) any {
	x, a := w.tensor(args[0]), w.axis(args[1])
	var parts tuple
	for _, view := range w.views(a) {
		parts = append(parts, w.slice(x, a.Axis, view))
	}
	return parts
}

func join(w *lowering, args []any) any {
	a := w.axis(args[0])
	views := w.views(a)
	if len(views) != len(args)-1 {
		w.fail("%s has %d parts, not %d; give one value for each", a.declared, len(views), len(args)-1)
	}
	var parts []*ir.Value
	var others ir.Axes
	for i, v := range args[1:] {
		parts = append(parts, w.tensor(v))
		others = union(others, parts[i].Axes.Without(views[i].Axes...))
	}
	return w.join(parts, w.fitting(append(others, a.Axis)), a.Axis, views)
}

// rotate turns pairs of elements along an axis, one pair for each element of the angle's last axis.
// A gain scales the pairs. The rest of the axis passes through.
func rotate(w *lowering, args []any) any {
	x, a, angle := w.tensor(args[0]), w.axis(args[1]).Axis, w.tensor(args[2])
	if len(angle.Axes) == 0 || args[3] != "halves" && args[3] != "pairs" {
		w.fail("rotate takes an angle for each pair, and then halves or pairs")
	}
	turned := angle.Axes[len(angle.Axes)-1]
	w.having(x, append(angle.Axes.Without(turned), a)...)
	if 2*turned.Size > a.Size {
		if !w.ofModel(a) && !w.ofModel(turned) {
			w.fail("%d pairs do not fit in %s, which has %d elements; use fewer angles", turned.Size, a.Name, a.Size)
		}
		panic(w.mismatch("it rotates %d elements of %s, which has only %d; the file may be damaged", 2*turned.Size, a.Name, a.Size))
	}
	step, partner := 1, turned.Size
	if args[3] == "pairs" {
		step, partner = 2, 1
	}
	views := []ir.View{{Axes: ir.Axes{turned}, Steps: []int{step}}, {Offset: partner, Axes: ir.Axes{turned}, Steps: []int{step}}}

	hint := w.hint
	w.hint = "turn"
	cos, sin := w.elementwise("cos", angle), w.elementwise("sin", angle)
	if len(args) == 5 && float32(w.number(args[4])) != 1 {
		gain := w.tensor(args[4])
		cos, sin = w.elementwise("mul", cos, gain), w.elementwise("mul", sin, gain)
	}
	w.hint = hint
	first, second := w.slice(x, a, views[0]), w.slice(x, a, views[1])
	parts := []*ir.Value{
		w.elementwise("sub", w.elementwise("mul", first, cos), w.elementwise("mul", second, sin)),
		w.elementwise("add", w.elementwise("mul", first, sin), w.elementwise("mul", second, cos)),
	}
	if still := a.Size - 2*turned.Size; still > 0 {
		view := ir.View{Offset: 2 * turned.Size, Axes: ir.Axes{w.intern("still", still)}, Steps: []int{1}}
		views, parts = append(views, view), append(parts, w.slice(x, a, view))
	}
	return w.join(parts, x.Axes, a, views)
}
