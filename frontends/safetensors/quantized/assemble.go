package quantized

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sinter/sinter/frontends/safetensors"
)

const cureDamaged = "the checkpoint is damaged or of an unknown kind: download it again, or use another copy of the model"

// A Tensor is an array of plain numbers, or a weight whose DType is the name of a format and whose Shape counts weights.
type Tensor struct {
	safetensors.Tensor
	Padded bool // the last block of each row is filled up with zeros
}

// weight is a matrix, or a stack of them, whose blocks each have a piece of every plane.
type weight struct {
	name, format string
	shape        []int
	block        int // weights in one
	planes       []plane
	factor       *safetensors.Tensor // of each whole matrix, or nil
}

// Assemble replaces each group of tensors that make up a weight with that weight. It drops the scales of activations,
// keys and values, which sinter does not round as the checkpoint would.
func (s *Scheme) Assemble(stored []safetensors.Tensor) ([]Tensor, error) {
	g := group{all: map[string]safetensors.Tensor{}, taken: map[string]bool{}}
	for _, t := range stored {
		g.all[t.Name] = t
	}
	var tensors []Tensor
	for _, g.codes = range stored {
		if s.read == nil || len(g.codes.Shape) < 2 || slices.Contains(g.codes.Shape, 0) {
			continue
		}
		w, err := s.read(&g)
		if err != nil {
			return nil, err
		}
		if w != nil {
			g.taken[g.codes.Name], tensors = true, append(tensors, w.tensors()...)
		}
	}
	for _, t := range tensors {
		if _, exists := g.all[t.Name]; exists && !g.taken[t.Name] {
			return nil, fmt.Errorf("%.200q is there both quantized and not; %s", t.Name, cureDamaged)
		}
	}
	for _, t := range stored {
		if !g.taken[t.Name] && (s.read == nil || !scalesActivations(t.Name)) {
			tensors = append(tensors, Tensor{Tensor: t})
		}
	}
	return tensors, nil
}

func scalesActivations(name string) bool {
	last := name[strings.LastIndex(name, ".")+1:]
	return strings.HasSuffix(last, "activation_scale") || slices.Contains([]string{
		"input_scale", "input_global_scale", "output_scale", "q_scale", "k_scale", "v_scale", "kv_scale", "prob_scale",
	}, last)
}

func (w *weight) tensors() []Tensor {
	columns := last(w.shape)
	r := &blockReader{planes: w.planes, rows: w.shape[len(w.shape)-2], blocks: ceilDiv(columns, w.block)}
	for _, p := range w.planes {
		r.blockBytes += p.bytes
	}
	data := io.NewSectionReader(r, 0, int64(product(w.shape)/columns)*int64(r.blocks*r.blockBytes))
	tensors := []Tensor{{safetensors.Tensor{Name: w.name, Shape: w.shape, DType: w.format, Data: data}, columns%w.block != 0}}
	if w.factor != nil {
		w.factor.Name = strings.TrimSuffix(w.name, ".weight") + ".scale"
		tensors = append(tensors, Tensor{Tensor: *w.factor})
	}
	return tensors
}

// group finds the tensors that belong to one tensor of codes.
type group struct {
	codes safetensors.Tensor
	all   map[string]safetensors.Tensor
	taken map[string]bool
}

func (g *group) has(name string) bool {
	_, ok := g.all[name]
	return ok
}

// take returns a tensor that must be there, with one of the types.
func (g *group) take(name string, types ...string) (safetensors.Tensor, error) {
	t, ok := g.all[name]
	switch {
	case !ok:
		return t, fmt.Errorf("it lacks the tensor %.200q, which the %s codes beside it need; %s", name, g.codes.DType, cureDamaged)
	case !slices.Contains(types, t.DType):
		return t, fmt.Errorf("%.200q is %.20q, but must be %s; %s", name, t.DType, strings.Join(types, " or "), cureDamaged)
	}
	g.taken[name] = true
	return t, nil
}

// perGroup takes a tensor with one element for each so many weights of a row, as the plane that gives each block its own.
func (g *group) perGroup(w *weight, size int, name string, types ...string) error {
	t, err := g.take(name, types...)
	if err != nil {
		return err
	}
	if want := withLast(w.shape, ceilDiv(last(w.shape), size)); !slices.Equal(t.Shape, want) {
		return misshapen(t, w, fmt.Sprintf("%v, for groups of %d", want, size))
	}
	w.planes = append(w.planes, rowsOf(t, w, w.block/size*int(t.Data.Size())/product(t.Shape)))
	return nil
}

// perMatrix takes a tensor with one float for each matrix, from which convert gives the weight's factor.
func (g *group) perMatrix(w *weight, name string, convert func(float32) float32) error {
	t, err := g.take(name, floatTypes...)
	if err != nil {
		return err
	}
	stack := w.shape[:len(w.shape)-2]
	if !slices.Equal(squeezed(t.Shape), squeezed(stack)) {
		return misshapen(t, w, "one number for each matrix")
	}
	t = widen(t, convert)
	t.Shape, w.factor = stack, &t
	return nil
}

func misshapen(t safetensors.Tensor, w *weight, want string) error {
	return fmt.Errorf("%.200q is %v, but weights of %v need %s; %s", t.Name, t.Shape, w.shape, want, cureDamaged)
}

func last(shape []int) int { return shape[len(shape)-1] }

func withLast(shape []int, n int) []int { return append(slices.Clone(shape[:len(shape)-1]), n) }

func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
}

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
