package ir

import (
	"errors"
	"iter"
)

// A Step is a node of a body, which Lockstep has just computed for every token.
type Step struct {
	*Node
	Layer int // 0 in the main body

	tokens []*Evaluator
}

// Value returns the bits of a token's value, which may be one inside a region. A quantized value has,
// for each block, its scale and then its codes.
func (s Step) Value(v *Value, token int) []uint32 { return s.tokens[token].values[v] }

// Replace makes later steps read other bits.
func (s Step) Replace(v *Value, token int, bits []uint32) { s.tokens[token].values[v] = bits }

var errStopped = errors.New("the evaluation was stopped")

// Lockstep returns the logits that an Evaluator gives for each of some tokens, but takes all tokens through
// one step before any through the next, as a backend does. So it holds only one step's weights at a time.
// It calls after for each step, and stops at its first error.
func Lockstep(p *Program, bind Binding, tokens []int32, after func(Step) error) ([][]float32, error) {
	var step Step
	var failure error
	shared, logits := NewEvaluator(p, bind), make([][]float32, len(tokens))
	advance := make([]func() (*Node, bool), len(tokens))
	for i, token := range tokens {
		e := NewEvaluator(p, bind)
		e.pos, e.states, e.files, e.matrices = int32(i), shared.states, shared.files, shared.matrices
		next, stop := iter.Pull(func(yield func(*Node) bool) {
			e.pause = yield
			logits[i], failure = e.Next(token)
		})
		defer stop()
		advance[i], step.tokens = next, append(step.tokens, e)
	}
	for {
		for i, next := range advance {
			if step.Node, _ = next(); failure != nil {
				return nil, failure
			}
			step.Layer = step.tokens[i].layer
		}
		if step.Node == nil {
			return logits, nil
		}
		clear(shared.files)
		clear(shared.matrices)
		if err := after(step); err != nil {
			return nil, err
		}
	}
}
