package dsl

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/ir"
)

// File is the header of a model.
type File struct {
	Name    string         // what messages call it
	Meta    map[string]any // GGUF's metadata, or config.json as encoding/json decodes it
	Tensors []Tensor
	Context int // the length of a sequence that the user asked for, or 0
}

// Tensor is an entry of a header.
type Tensor struct {
	Name   string
	Shape  []int  // outermost first
	Format string // in lower case
	Data   io.ReaderAt
}

// source presents a model under GGUF's names, which definitions are written in.
type source interface {
	// key returns nil if there is no such key, and what to call it.
	key(name string) (value any, label string)
	// weight returns a *weight, or the value that stands for one. It raises lacks if there is none.
	weight(name string, dims [][]*axis) any
	// bias returns nil if the weight has none.
	bias(of *weight) *weight
	// canonical makes $ and @ mean GGUF's names, even inside a `from` block, until restore is called.
	canonical() (restore func())
	checkUnread()
}

// weight is a tensor that was found, and is checked when it is used.
type weight struct {
	name   string // in the IR
	layer  int
	tensor *Tensor
	dims   [][]*axis
	index  *ir.Value // of the first dimension, for a lookup
	stored storage
}

type tensorKey struct {
	name  string
	layer int
}

func (w *lowering) weightAt(o *operand, s *scope) any {
	var dims [][]*axis
	var index *ir.Value
	for i, d := range o.Dims {
		dims = append(dims, w.axisList(d.Axes, s))
		if d.Index != nil {
			index, _ = w.eval(d.Index, s).(*ir.Value)
			if i > 0 || len(o.Dims) != 2 || index == nil || index.Elem != ir.I32 {
				w.fail("only the first of a weight's two dimensions can be indexed, by token or pos")
			}
		}
	}
	w.pos = o.Pos
	found := w.source.weight(o.Name[1:], dims)
	if w.pos = o.Pos; index == nil {
		return found
	}
	ref := w.asWeight(found)
	ref.index = index
	return w.read(ref)
}

func (w *lowering) asWeight(v any) *weight {
	ref, ok := v.(*weight)
	if !ok {
		w.fail("expected a weight, found %s", describe(v))
	}
	return ref
}

func (w *lowering) withWeight(op ir.Op, weight *ir.Weight, t ir.Type, args ...*ir.Value) *ir.Value {
	n := &ir.Node{Op: op, Args: args, Weights: []*ir.Weight{weight}}
	w.place(n)
	v := w.body.Define(n, weight.Name, t)
	w.named[v] = true
	return v
}

func (w *lowering) read(ref *weight) *ir.Value {
	bound := w.bind(ref, ref.index != nil)
	if ref.index != nil {
		return w.withWeight(ir.Gather, bound, floatType(ir.Tokens, bound.In), ref.index)
	}
	return w.withWeight(ir.Read, bound, floatType(ir.Fixed, bound.In))
}

// matmul contracts a weight's last dimension with x, and adds its bias if the model has one.
func (w *lowering) matmul(ref *weight, x *ir.Value) *ir.Value {
	if len(ref.dims) != 2 {
		w.fail("a weight that is called has two dimensions, as in @%s[out, in]", ref.name)
	}
	bound := w.bind(ref, true)
	if !x.Axes.Within(bound.In) || !bound.In.Within(x.Axes) {
		w.fail("@%s takes [%s], but is given %s", ref.name, bound.In, describe(x))
	}
	y := w.withWeight(ir.Matmul, bound, floatType(ir.Tokens, bound.Out), w.perToken(x, bound.In))
	if bias := w.source.bias(ref); bias != nil {
		bias.dims, bias.stored.transposed = ref.dims[:1], false
		return w.elementwise("add", y, w.read(bias))
	}
	return y
}

func rowsOf(w *lowering, args []any) any {
	t := w.asWeight(args[0]).tensor
	if len(t.Shape) == 0 {
		panic(w.mismatch("%s has no rows; the file may be damaged", t.Name))
	}
	w.modelReads++
	return float64(t.Shape[0])
}

func shapeText(shape []int) string { return strings.ReplaceAll(fmt.Sprint(shape), " ", ", ") }

// bind checks a weight against the file and records where its data is.
func (w *lowering) bind(ref *weight, matrix bool) *ir.Weight {
	if ref.dims == nil {
		w.fail("@%s needs its axes, as in @%s[d]", ref.name, ref.name)
	}
	bound := &ir.Weight{Name: ref.name, PerLayer: ref.layer != noLayer}
	var shape []int
	for _, d := range ref.dims {
		shape = append(shape, w.fitting(plainAxes(d)).Size())
	}
	if matrix {
		bound.Out, bound.In = plainAxes(ref.dims[0]), plainAxes(ref.dims[1])
	} else {
		bound.In = w.fitting(plainAxes(slices.Concat(ref.dims...)))
	}

	t := ref.tensor
	if synthetic, ok := w.source.(*shapeSource); ok {
		synthetic.invent(ref, shape, matrix)
	}
	w.checkShape(ref, slices.Clone(shape))
	format := w.library.Format(t.Format)
	if format == nil {
		panic(&Error{Message: fmt.Sprintf("%s: %s is stored as %s, which sinter cannot read; use a file with only %s",
			w.origin, t.Name, strings.ToUpper(t.Format), strings.ToUpper(strings.Join(w.library.Formats(), ", ")))})
	}
	bound.Formats = append(bound.Formats, format)
	if bound.In.Size()%format.Block != 0 {
		panic(w.mismatch("the rows of %s are not whole %s blocks; the file may be damaged", t.Name, t.Format))
	}

	key := tensorKey{ref.name, ref.layer}
	data := ir.Tensor{Format: format, Rows: bound.Out.Size(), Cols: bound.In.Size(), Open: w.opener(ref, format, shape)}
	if before, ok := w.model.tensors[key]; !ok {
		w.model.tensors[key] = data
		w.model.Weights = append(w.model.Weights, Info{t.Name, shape, matrix, data})
	} else if before.Rows != data.Rows {
		w.fail("@%s is used both as a matrix and as a plain tensor", ref.name)
	}
	return bound
}

func (w *lowering) checkShape(ref *weight, want []int) {
	if ref.stored.transposed {
		slices.Reverse(want)
	}
	squeezed := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	}
	if slices.Equal(squeezed(ref.tensor.Shape), squeezed(want)) {
		return
	}
	var sizes []string
	for _, a := range slices.Concat(ref.dims...) {
		sizes = append(sizes, a.explain(float64(a.Size)))
	}
	err := w.mismatch("%s is %s, but %s needs %s", ref.tensor.Name, shapeText(ref.tensor.Shape), w.def.arch.Names[0], shapeText(want))
	err.Notes = append(err.Notes, strings.Join(sizes, ", "))
	panic(err)
}

// ignoreList holds what a model may have although the definition does not read it.
type ignoreList struct {
	keys, tensors []string
	layersFrom    int // 0 for none
}

func (l *ignoreList) add(w *lowering, d *directive, s *scope) {
	for _, e := range d.Args {
		switch word := e.word(); {
		case strings.HasPrefix(word, "$"):
			l.keys = append(l.keys, word[1:])
		case strings.HasPrefix(word, "@"):
			l.tensors = append(l.tensors, word[1:])
		case e.First != nil && e.First.Name == "layers_from" && e.First.Call != nil && len(e.First.Call.Args) == 1:
			l.layersFrom = int(w.number(w.eval(e.First.Call.Args[0], s)))
		default:
			w.pos = e.Pos
			w.fail("ignore takes keys, tensors and layers_from(n)")
		}
	}
}

// covers reports whether an entry makes up whole dotted parts of the name, or its layer is left out.
func (l *ignoreList) covers(name, layerPrefix string) bool {
	if _, rest, ok := strings.Cut(name, layerPrefix); ok && l.layersFrom > 0 {
		number, _, _ := strings.Cut(rest, ".")
		if layer, err := strconv.Atoi(number); err == nil && layer >= l.layersFrom {
			return true
		}
	}
	return slices.ContainsFunc(l.tensors, func(entry string) bool { return strings.Contains("."+name+".", "."+entry+".") })
}

// tensorIndex finds a file's tensors by name.
type tensorIndex struct {
	*File
	byName map[string]*Tensor
}

func indexTensors(f *File) tensorIndex {
	index := tensorIndex{f, map[string]*Tensor{}}
	for i := range f.Tensors {
		index.byName[f.Tensors[i].Name] = &f.Tensors[i]
	}
	return index
}

// find looks for a tensor under each prefix, with and without ".weight".
func (x tensorIndex) find(name string, prefixes ...string) *Tensor {
	for _, prefix := range prefixes {
		for _, suffix := range []string{".weight", ""} {
			if t := x.byName[prefix+name+suffix]; t != nil {
				return t
			}
		}
	}
	return nil
}

func (x tensorIndex) bias(of *weight) *weight {
	t := x.byName[strings.TrimSuffix(of.tensor.Name, ".weight")+".bias"]
	if t == nil {
		return nil
	}
	return &weight{name: of.name + ".bias", layer: of.layer, tensor: t, dims: of.dims, stored: of.stored}
}

func (x tensorIndex) checkTensors(w *lowering, ignored *ignoreList, layerPrefix string) {
	read := map[string]bool{}
	for _, info := range w.model.Weights {
		read[info.Name] = true
	}
	for _, t := range x.Tensors {
		if !read[t.Name] && !ignored.covers(t.Name, layerPrefix) {
			w.unknownVariant(fmt.Sprintf("the tensor %.200q", t.Name))
		}
	}
}

func (w *lowering) unknownVariant(what string) {
	panic(&Error{Message: fmt.Sprintf("%s: it has %s, which %s does not read; this variant needs a definition of its own (--arch-file)",
		w.origin, what, w.def.arch.Names[0])})
}
