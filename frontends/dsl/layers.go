package dsl

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/sinter/sinter/ir"
)

// layers lowers the loop once for each layer, and keeps one body for all layers that came out alike.
func (w *lowering) layers(loop *forLoop, s *scope) {
	if w.model.Layers > 0 || len(w.calls) > 0 {
		w.fail("an architecture has one loop, over its layers, and it is not inside a def")
	}
	pos := w.pos
	over := w.axis(w.eval(loop.Count, s))
	count := over.Size
	if w.pos = pos; count > maxLayers && over.ofModel {
		panic(w.mismatch("its metadata gives %s, and the limit is %d layers; the file may be damaged", over.explain(float64(count)), maxLayers))
	} else if count > maxLayers {
		w.fail("the loop has %d layers, and the limit is %d", count, maxLayers)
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
		w.fail("the loop changes no variable that was set before it; assign to one, as in x += ...")
	}

	main, outside, kinds := w.body, w.layer, layerKinds{node: n, written: map[string]int{}, tidied: map[string]int{}}
	lent := newScope(s)
	for w.layer = w.firstLayer; w.layer < w.firstLayer+count; w.layer++ {
		w.body = &ir.Body{}
		w.layerBody(loop, lent, carried, n.Args)
		n.Schedule = append(n.Schedule, kinds.indexOf(w, main))
	}
	w.body, w.layer = main, outside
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
			w.fail("%s enters a layer as %s and leaves it as %s; give it all those axes before the loop", name, initial[i].Type, x.Type)
		}
		w.body.Yield = append(w.body.Yield, w.perToken(x, initial[i].Axes))
	}
	w.closeStates(s)
	lend(s, outer)
}

// layerKinds finds, by their structure, the bodies that the loop already has.
type layerKinds struct {
	node    *ir.Node
	written map[string]int // as lowered, with formats. Most layers match here, and are never finished.
	tidied  map[string]int
	nodes   int
}

// indexOf gives the place of the current body among the loop's, which it joins if it is new.
func (k *layerKinds) indexOf(w *lowering, main *ir.Body) int {
	written := structure(w.body, true)
	if index, ok := k.written[written]; ok {
		return index
	}
	w.finishBody()
	tidied := structure(w.body, false)
	index, ok := k.tidied[tidied]
	if ok {
		mergeFormats(k.node.Bodies[index], w.body)
	} else {
		index, w.body.Name = len(k.node.Bodies), main.NewName(cmp.Or(w.body.Name, "layer"))
		k.node.Bodies = append(k.node.Bodies, w.body)
		if k.nodes += len(ir.Owners(w.body.Nodes)); k.nodes > maxNodes {
			w.fail("the layers that differ have over %d operations together; keep what differs in a weight", maxNodes)
		}
	}
	k.written[written], k.tidied[tidied] = index, index
	return index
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

// structure is equal for two bodies that compute the same thing. Unless formats is set, those count
// only through the size of a matrix's blocks, which decides how its operand is rounded.
func structure(b *ir.Body, formats bool) string {
	var key []byte
	add := func(word string, number int) {
		key = strconv.AppendInt(append(append(append(key, ' '), word...), ':'), int64(number), 10)
	}
	ids := make(map[*ir.Value]int, len(b.Nodes))
	use := func(values []*ir.Value) {
		for _, v := range values {
			if id, local := ids[v]; local {
				add("%", id)
			} else {
				add(v.Name, int(math.Float32bits(v.Number)))
			}
		}
	}
	define := func(values []*ir.Value) {
		for _, v := range values {
			ids[v] = len(ids)
			add(string(v.Rows), len(v.Axes))
			for _, a := range v.Axes {
				add(a.Name, a.Size)
			}
		}
	}
	define(b.Params)
	for n := range ir.Leaves(b.Nodes...) {
		bare := *n
		bare.Weights = nil
		add(string(n.Op), len(n.Args))
		key = append(key, bare.Attributes()...)
		for _, weight := range n.Weights {
			key = fmt.Append(key, " @", weight.Name, " ", weight.PerLayer, weight.Stack, weight.Out.Size())
			if f := weight.Formats[0]; formats {
				add(f.Name, 0)
			} else if n.Op == ir.Matmul {
				add("block", f.OperandBlock())
			}
		}
		use(n.Args)
		define(n.Results)
	}
	use(b.Yield)
	return string(key)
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
