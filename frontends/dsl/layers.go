package dsl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/ir"
)

// layers lowers the loop once for each layer, and keeps one body for all layers that came out alike.
func (w *lowering) layers(loop *forLoop, s *scope) {
	if w.model.Layers > 0 || len(w.calls) > 0 {
		w.fail("an architecture has one loop, over its layers, and it is not inside a def")
	}
	pos := w.pos
	count := w.axis(w.eval(loop.Count, s)).Size
	if w.pos = pos; count > maxLayers {
		panic(w.mismatch("it has %d layers, and the limit is %d; the file may be damaged", count, maxLayers))
	}
	w.model.Layers = count

	n := &ir.Node{Op: ir.Layers}
	var carried []string
	for _, name := range assigned(loop.Body) {
		if before, ok := s.vars[name]; ok {
			x := w.tensor(before)
			carried, n.Args = append(carried, name), append(n.Args, w.perToken(x, x.Axes))
		}
	}
	if carried == nil {
		w.fail("the loop changes no variable that was set before it")
	}

	main, known := w.body, map[string]int{}
	for w.layer = 0; w.layer < count; w.layer++ {
		w.body = &ir.Body{}
		w.layerBody(loop, s, carried, n.Args)
		key := structure(w.body)
		index, ok := known[key]
		if ok {
			mergeFormats(n.Bodies[index], w.body)
		} else {
			index, known[key] = len(n.Bodies), len(n.Bodies)
			w.body.Name = main.NewName(cmp.Or(w.body.Name, "layer"))
			n.Bodies = append(n.Bodies, w.body)
		}
		n.Schedule = append(n.Schedule, index)
	}
	w.body, w.layer = main, noLayer
	w.place(n)
	for i, name := range carried {
		result := main.Define(n, name, n.Args[i].Type)
		s.vars[name], w.named[result] = result, true
	}
}

func (w *lowering) layerBody(loop *forLoop, outer *scope, carried []string, initial []*ir.Value) {
	s, pos := newScope(outer), w.pos
	s.vars[loop.Index] = float64(w.layer)
	for i, name := range carried {
		param := &ir.Value{Name: w.body.NewName(name), Type: initial[i].Type}
		w.body.Params = append(w.body.Params, param)
		s.vars[name], w.named[param] = param, true
	}
	w.run(loop.Body.Statements, s)
	w.pos = pos
	for i, name := range carried {
		x := w.tensor(s.vars[name])
		if !x.Axes.Within(initial[i].Axes) {
			w.fail("%s enters a layer as %s and leaves it as %s", name, initial[i].Type, x.Type)
		}
		w.body.Yield = append(w.body.Yield, w.perToken(x, initial[i].Axes))
	}
	w.closeStates(s)
	w.finishBody()
}

func assigned(b *block) []string {
	names := map[string]bool{}
	var visit func(b *block)
	visit = func(b *block) {
		if b == nil {
			return
		}
		for _, s := range b.Statements {
			for i := s.If; i != nil; i = i.ElseIf {
				visit(i.Then)
				visit(i.Else)
			}
			if s.Assign != nil {
				for _, t := range s.Assign.Targets {
					names[t.Name] = true
				}
			}
		}
	}
	visit(b)
	return slices.Sorted(maps.Keys(names))
}

// structure is equal for two bodies that compute the same thing. Formats count only through the
// size of a matrix's blocks, which decides how its operand is rounded.
func structure(b *ir.Body) string {
	var key strings.Builder
	ids := map[*ir.Value]int{}
	use := func(values []*ir.Value) {
		for _, v := range values {
			if id, local := ids[v]; local {
				fmt.Fprint(&key, " %", id)
			} else {
				fmt.Fprint(&key, " ^", v.Name, v.Number)
			}
		}
	}
	define := func(values []*ir.Value) {
		for _, v := range values {
			ids[v] = len(ids)
			key.WriteString(v.Type.String())
		}
	}
	define(b.Params)
	for n := range ir.Leaves(b.Nodes...) {
		bare := *n
		bare.Weights = nil
		fmt.Fprint(&key, "\n", n.Op, " ", bare.Attributes())
		for _, weight := range n.Weights {
			fmt.Fprint(&key, " @", weight.Name, weight.PerLayer, weight.Out, weight.In)
			if n.Op == ir.Matmul {
				fmt.Fprint(&key, weight.Formats[0].Block)
			}
		}
		use(n.Args)
		define(n.Results)
	}
	use(b.Yield)
	return key.String()
}

func mergeFormats(into, from *ir.Body) {
	others := slices.Collect(ir.Leaves(from.Nodes...))
	for i, n := range slices.Collect(ir.Leaves(into.Nodes...)) {
		for k, weight := range n.Weights {
			if f := others[i].Weights[k].Formats[0]; !slices.Contains(weight.Formats, f) {
				weight.Formats = append(weight.Formats, f)
			}
		}
	}
}
