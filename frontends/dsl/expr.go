package dsl

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sinter/sinter/ir"
)

// An expression gives a float64, string or bool, known while lowering; an *axis or ir.Axes; an
// *ir.Value; or one of these, a *weight, a *closure or a builtin.
type (
	tuple   []any
	history struct {
		of     *ir.Value
		window int
	}
)

func describe(v any) string {
	switch v := v.(type) {
	case float64, bool:
		return fmt.Sprint(v)
	case string:
		return fmt.Sprintf("%.60q", v)
	case *ir.Value:
		return "a tensor " + v.Type.String()
	case *axis:
		return "the axis " + v.Name
	case ir.Axes:
		return "the axes " + v.String()
	case *weight:
		return "the weight @" + v.name
	case tuple:
		return fmt.Sprintf("%d values", len(v))
	case *history:
		return "a history, which only attend can read"
	}
	return "a function"
}

func (w *lowering) evalAll(list []*expr, s *scope) []any {
	values := make([]any, len(list))
	for i, e := range list {
		values[i] = w.eval(e, s)
	}
	return values
}

func (w *lowering) eval(e *expr, s *scope) any {
	if w.steps++; w.steps > maxSteps {
		w.fail("the definition takes over %d steps to lower; simplify it", maxSteps)
	}
	if c := e.Choice; c != nil {
		if w.truth(w.eval(c.Test, s)) {
			return w.eval(c.Then, s)
		}
		return w.eval(c.Else, s)
	}
	if len(e.Rest) == 0 {
		return w.operand(e.First, s)
	}
	left, op, right := e.split()
	switch op.Op {
	case "??":
		if v := w.try(func() any { return w.eval(left, s) }); v != nil {
			return v
		}
		return w.eval(right, s)
	case "and":
		return w.truth(w.eval(left, s)) && w.truth(w.eval(right, s))
	case "or":
		return w.truth(w.eval(left, s)) || w.truth(w.eval(right, s))
	}
	a, b := w.eval(left, s), w.eval(right, s)
	w.pos = op.Pos
	return w.binary(op.Op, a, b)
}

// try returns nil if evaluation meets a key or tensor that the model lacks.
func (w *lowering) try(evaluate func() any) any {
	w.probing++
	defer func() {
		w.probing--
		if r := recover(); r != nil {
			if err, ok := r.(*Error); !ok || !err.missing {
				panic(r)
			}
		}
	}()
	return evaluate()
}

func (w *lowering) lacks(what string) {
	err := w.mismatch("it lacks %s, which %s needs; the file may be incomplete or of another variant", what, w.def.arch.Names[0])
	err.missing = true
	panic(err)
}

func (w *lowering) operand(o *operand, s *scope) any {
	var v any
	switch w.pos = o.Pos; {
	case o.Number != nil:
		v = *o.Number
	case o.String != nil:
		v = *o.String
	case o.Group != nil:
		v = w.eval(o.Group, s)
	case o.Name[0] == '$':
		v = w.key(o.Name[1:])
	case o.Name[0] == '@':
		v = w.weightAt(o, s)
	case o.Name == "has" && o.Call != nil && len(o.Call.Args) == 1:
		return w.prefixed(o, w.try(func() any { return w.eval(o.Call.Args[0], s) }) != nil)
	default:
		v = w.name(o.Name, s)
	}
	if w.pos = o.Pos; o.Dims != nil && !strings.HasPrefix(o.Name, "@") {
		w.fail("only a weight takes axes in brackets")
	}
	if o.Call != nil {
		args := w.evalAll(o.Call.Args, s)
		w.pos = o.Pos
		v = w.call(v, args)
	}
	return w.prefixed(o, v)
}

func (w *lowering) prefixed(o *operand, v any) any {
	switch w.pos = o.Pos; o.Prefix {
	case "-":
		return w.function("neg", v)
	case "not":
		return !w.truth(v)
	}
	return v
}

func (w *lowering) call(f any, args []any) any {
	switch f := f.(type) {
	case *closure:
		return w.apply(f, args)
	case builtin:
		if len(args) < f.least || len(args) > f.most {
			w.fail("it is called as %s", f.usage)
		}
		return f.call(w, args)
	case *weight:
		if len(args) == 1 {
			return w.matmul(f, w.tensor(args[0]))
		}
	}
	w.fail("%s cannot be called with %d arguments", describe(f), len(args))
	return nil
}

func (w *lowering) name(name string, s *scope) any {
	switch v := s.lookup(name).(type) {
	case *lazyAxis:
		return w.resolve(v)
	case nil:
	default:
		return v
	}
	if f, ok := builtins[name]; ok {
		return f
	}
	switch name {
	case "token", "pos":
		n := &ir.Node{Op: ir.Op(name)}
		w.place(n)
		v := w.body.Define(n, name, ir.Type{Elem: ir.I32, Rows: ir.Tokens})
		w.named[v] = true
		return v
	case "true", "false":
		return name == "true"
	case "pi":
		return math.Pi
	case "all":
		return 0.0
	case "halves", "pairs":
		return name
	case "none":
		w.lacks("a value")
	}
	w.fail("%s is not defined", name)
	return nil
}

func (w *lowering) truth(v any) bool {
	b, ok := v.(bool)
	if !ok {
		w.fail("expected true or false, found %s", describe(v))
	}
	return b
}

// static returns the number that v stands for while lowering. An axis stands for its size.
func static(v any) (float64, bool) {
	switch v := v.(type) {
	case float64:
		return v, true
	case *axis:
		return float64(v.Size), true
	case ir.Axes:
		return float64(v.Size()), true
	}
	return 0, false
}

func (w *lowering) number(v any) float64 {
	x, ok := static(v)
	if !ok {
		w.fail("expected a number, found %s", describe(v))
	}
	return x
}

var operators = map[string]string{"+": "add", "-": "sub", "*": "mul", "/": "div"}

func (w *lowering) binary(op string, a, b any) any {
	if name, ok := operators[op]; ok {
		return w.function(name, a, b)
	}
	if op == "==" || op == "!=" {
		switch a.(type) {
		case string, bool:
			return (a == b) == (op == "==")
		}
	}
	x, y := w.number(a), w.number(b)
	if op == "%" {
		return math.Mod(x, y)
	}
	return map[string]bool{"==": x == y, "!=": x != y, "<": x < y, ">": x > y, "<=": x <= y, ">=": x >= y}[op]
}

// lazyAxis is an axis whose size is worked out when it is used, and again for each layer.
type lazyAxis struct {
	*axisDecl
	scope *scope
}

type axisKey struct {
	*lazyAxis
	layer int
}

type axis struct {
	ir.Axis
	declared string    // its name in the definition
	key      string    // the metadata that it came from
	parts    [][]*axis // of an axis that is several others end to end
}

func (w *lowering) resolve(lazy *lazyAxis) *axis {
	key := axisKey{lazy, w.layer}
	if a, seen := w.axes[key]; a != nil {
		return a
	} else if seen {
		w.fail("the axis %s is defined by itself", lazy.Name)
	}
	w.axes[key] = nil
	pos, firstKey, restore := w.pos, w.firstKey, w.source.canonical()
	defer func() {
		w.pos, w.firstKey = pos, firstKey
		if restore(); w.axes[key] == nil {
			delete(w.axes, key)
		}
	}()

	a, size := &axis{declared: lazy.Name}, 0.0
	if w.pos, w.firstKey = lazy.Pos, ""; lazy.Size != nil {
		size = w.number(w.eval(lazy.Size, lazy.scope))
	}
	for _, part := range lazy.Parts {
		axes := w.axisList(part.Axes, lazy.scope)
		a.parts, size = append(a.parts, axes), size+float64(w.fitting(plainAxes(axes)).Size())
	}
	if w.pos, a.key = lazy.Pos, w.firstKey; size != math.Trunc(size) || size < 1 || size > ir.MaxElements {
		panic(w.mismatch("its metadata gives %s, which must be a whole number from 1 to %d; the file may be damaged", a.explain(size), ir.MaxElements))
	}
	a.Axis = w.intern(lazy.Name, int(size))
	w.axes[key] = a
	return a
}

// intern gives each size of an axis a name of its own in the IR.
func (w *lowering) intern(name string, size int) ir.Axis {
	if name == string(ir.Tokens) || name == string(ir.Asked) || strings.Contains(name, ".") {
		w.fail("an axis cannot be called %s", name)
	}
	if !slices.Contains(w.sizes[name], size) {
		w.sizes[name] = append(w.sizes[name], size)
	}
	if size != w.sizes[name][0] {
		return w.intern(fmt.Sprintf("%s_%d", name, size), size)
	}
	return ir.Axis{Name: name, Size: size}
}

func (a *axis) explain(size float64) string {
	text := fmt.Sprintf("%s=%.10g", a.declared, size)
	if a.key != "" {
		text += " (" + a.key + ")"
	}
	return text
}

func (w *lowering) axis(v any) *axis {
	a, ok := v.(*axis)
	if !ok {
		w.fail("expected an axis, found %s", describe(v))
	}
	return a
}

func (w *lowering) axisList(names []string, s *scope) (axes []*axis) {
	for _, name := range names {
		axes = append(axes, w.axis(w.name(name, s)))
	}
	return axes
}

func plainAxes(axes []*axis) ir.Axes {
	plain := ir.Axes{}
	for _, a := range axes {
		plain = append(plain, a.Axis)
	}
	return plain
}

func (w *lowering) fitting(axes ir.Axes) ir.Axes {
	if !axes.Fits() {
		w.fail("[%s] repeats an axis or has over %d elements", axes, ir.MaxElements)
	}
	return axes
}

// key reads metadata. An array is indexed by layer; outside the loop all its elements must agree.
func (w *lowering) key(name string) any {
	pos := w.pos
	v, label := w.source.key(name)
	if w.pos = pos; v == nil {
		w.lacks("the key " + label)
	}
	if w.firstKey == "" {
		w.firstKey = label
	}
	if list, ok := v.([]any); ok {
		switch {
		case w.layer >= len(list) || len(list) == 0:
			panic(w.mismatch("%s has %d elements, but needs one for each layer; the file may be damaged", label, len(list)))
		case w.layer != noLayer:
			v = list[w.layer]
		case slices.ContainsFunc(list, func(x any) bool { return !isScalar(x) || x != list[0] }):
			panic(w.mismatch("%s differs from layer to layer, which %s does not allow for", label, w.def.arch.Names[0]))
		default:
			v = list[0]
		}
	}
	if !isScalar(v) {
		panic(w.mismatch("%s must be a finite number, a string, or true or false", label))
	}
	return v
}

func isScalar(v any) bool {
	switch v := v.(type) {
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case string, bool:
		return true
	}
	return false
}
