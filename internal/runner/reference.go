package runner

import (
	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/ir"
	"github.com/sinter/sinter/runtime/device"
)

// reference is the IR's evaluator as a backend. It runs the graph before any pass, so in float32
// throughout, and serves to check a new definition.
type reference struct {
	model     *dsl.Model
	sequences map[int]*evaluated // by slot
	logits    [][]float32
}

type evaluated struct {
	*ir.Evaluator
	tokens []int32
}

func (r *reference) Run(b *device.Batch) error {
	var all [][]float32
	tokens := b.Tokens
	for _, s := range b.Sequences {
		e, feed := r.sequences[s.Slot], tokens[:s.Count]
		if e == nil || len(e.tokens) != s.Pos { // the evaluator cannot go back, so it starts again
			fresh := &evaluated{Evaluator: ir.NewEvaluator(r.model.Program, r.model.Bind)}
			if e != nil {
				feed = append(e.tokens[:s.Pos], feed...)
			}
			e, r.sequences[s.Slot] = fresh, fresh
		}
		for _, id := range feed {
			logits, err := e.Next(id)
			if err != nil {
				return err
			}
			if e.tokens = append(e.tokens, id); len(e.tokens) > s.Pos {
				all = append(all, logits)
			}
		}
		tokens = tokens[s.Count:]
	}
	r.logits = nil
	for _, i := range b.Asked {
		r.logits = append(r.logits, all[i])
	}
	return nil
}

func (r *reference) Logits(i int) []float32     { return r.logits[i] }
func (r *reference) CopySlot(_, _, _ int) error { return nil } // never called: it can rewind to any token
func (r *reference) Close() error               { return nil }
