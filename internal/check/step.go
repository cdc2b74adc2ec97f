package check

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/sinter/sinter/ir"
)

// A step is one that the evaluator has just taken.
type step struct {
	ir.Step
	program *ir.Program
	tokens  int
}

func (s step) inMain() bool { return slices.Contains(s.program.Main.Nodes, s.Node) }

// results yields what a node computes, inside a region too, in order.
func results(n *ir.Node) iter.Seq[*ir.Value] {
	return func(yield func(*ir.Value) bool) {
		for leaf := range ir.Leaves(n) {
			for _, v := range leaf.Results {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// name spells a value as sinter ir prints it, after its layer.
func (s step) name(v *ir.Value) string {
	name := fmt.Sprintf("%%%s = %s", v.Name, v.Def.Op)
	if i := slices.Index(v.Def.Results, v); i < len(v.Def.Weights) {
		name += " @" + v.Def.Weights[i].Name
	}
	if s.inMain() {
		return name + " outside the layers"
	}
	return fmt.Sprintf("%s in layer %d", name, s.Layer)
}

// sourceNote is the line of the definition that a value came from, as a note to an error. A pass's copies have none.
func sourceNote(v *ir.Value) string {
	source := v.Def.Source
	if source.File == "" {
		return ""
	}
	return fmt.Sprintf("\n  %s:%d: %s", source.File, source.Line, source.Text)
}

// firstNonFinite describes the step's first infinity or NaN, or returns "".
func (s step) firstNonFinite() string {
	for v := range results(s.Node) {
		if v.Elem != ir.F32 || v.Storage != "" {
			continue
		}
		for token := range s.tokens {
			for _, bits := range s.Value(v, token) {
				if x := math.Float32frombits(bits); !finite(x) {
					return fmt.Sprintf("%s: it holds %v at position %d%s", s.name(v), x, token, sourceNote(v))
				}
			}
		}
	}
	return ""
}
