package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sinter/sinter/runtime/sample"
)

// Message is one turn of a conversation.
type Message struct {
	Role    string // "system", "user" or "assistant"
	Content string // always text, even where it spells one of the model's control tokens
}

// Sampling says how each token is drawn. The zero value takes the likeliest, and zero switches off
// each cut and penalty. A draw depends on the seed and the token's position, not on earlier draws.
type Sampling struct {
	Temperature      float64
	TopK             int
	TopP, MinP       float64
	RepeatPenalty    float64
	PresencePenalty  float64
	FrequencyPenalty float64
	PenaltyWindow    int // tokens that penalties look back over; 0 for all
	Seed             uint64
}

// Request asks for a reply to Messages or, if there are none, a continuation of Prompt.
type Request struct {
	Messages  []Message
	Prompt    string // taken as it is, control tokens included
	MaxTokens int    // 0 for as many as fit
	Sampling  Sampling

	// Stream gets the reply as it is made, in whole characters. Its error ends the request.
	// It must not call Generate or Close, which would wait for it.
	Stream func(text string) error
}

// Stop says why a reply ended.
type Stop string

const (
	StopEnd     Stop = "end"     // the model ended it
	StopLength  Stop = "length"  // it reached MaxTokens
	StopContext Stop = "context" // it filled the context
)

// Reply is what a request gave.
type Reply struct {
	Text         string
	Stop         Stop // empty if the request failed
	PromptTokens int
	CachedTokens int // of the prompt's, those that an earlier request had computed
	Tokens       int // of the reply

	PromptTime, ReplyTime time.Duration
}

// Generate answers a request. It keeps the state of the last one, so the next turn of a conversation
// computes only what is new. If it is interrupted, the reply holds the text so far.
func (m *Model) Generate(ctx context.Context, req Request) (Reply, error) {
	if err := sample.Params(req.Sampling).Validate(); err != nil {
		return Reply{}, err
	}
	if req.MaxTokens < 0 {
		return Reply{}, errors.New("MaxTokens is negative; use 0 for as many as fit")
	}
	if len(req.Messages) > 0 && req.Prompt != "" {
		return Reply{}, errors.New("the request has both Messages and a Prompt; give one")
	}
	p, err := m.encode(req)
	if err != nil {
		return Reply{}, err
	}
	select {
	case m.busy <- struct{}{}:
		defer func() { <-m.busy }()
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
	if m.runner == nil {
		return Reply{}, ErrClosed
	}
	if len(p.tokens) >= m.runner.Context {
		return Reply{}, fmt.Errorf("the prompt has %d tokens, which leaves no room in the context of %d; shorten it or raise --ctx", len(p.tokens), m.runner.Context)
	}

	start, reply := time.Now(), Reply{PromptTokens: len(p.tokens)}
	logits, err := m.fill(ctx, p, &reply)
	if reply.PromptTime = time.Since(start); err == nil {
		err = m.decode(ctx, req, logits, &reply)
	}
	reply.ReplyTime = time.Since(start) - reply.PromptTime
	return reply, err
}

// fill brings the sequence to the end of the prompt, and saves it at each checkpoint on the way.
func (m *Model) fill(ctx context.Context, p prompt, reply *Reply) ([]float32, error) {
	s := m.sequence
	if err := s.Rewind(p.tokens[:len(p.tokens)-1]); err != nil { // the last token must run, to give logits
		return nil, err
	}
	reply.CachedTokens = len(s.Tokens())
	for _, length := range p.checkpoints {
		if length < len(s.Tokens()) {
			continue
		}
		if _, err := m.runner.Feed(ctx, s, p.tokens[len(s.Tokens()):length], nil); err != nil {
			return nil, err
		}
		if err := s.Save(); err != nil {
			return nil, err
		}
	}
	return m.runner.Feed(ctx, s, p.tokens[len(s.Tokens()):], nil)
}

func (m *Model) decode(ctx context.Context, req Request, logits []float32, reply *Reply) (err error) {
	var text strings.Builder
	defer func() { reply.Text = text.String() }()
	emit := func(piece string) error {
		if text.WriteString(piece); piece == "" || req.Stream == nil {
			return nil
		}
		return req.Stream(piece)
	}
	decoder, next := m.tokenizer.NewDecoder(), make([]int32, 1)
	for {
		next[0] = m.sampler.Draw(logits, sample.Params(req.Sampling), m.sequence.Tokens())
		if drawn := float64(logits[next[0]]); math.IsNaN(drawn) || math.IsInf(drawn, 0) {
			return fmt.Errorf("%s gives logits that are not finite; its weights or settings are damaged, so download or convert it again", m.source.Name)
		}
		if m.tokenizer.IsEnd(next[0]) {
			reply.Stop = StopEnd
			return emit(decoder.Flush())
		}
		reply.Tokens++
		if err := emit(decoder.Next(next[0])); err != nil {
			return err
		}
		if reply.Tokens == req.MaxTokens {
			reply.Stop = StopLength
		} else if reply.PromptTokens+reply.Tokens == m.runner.Context {
			reply.Stop = StopContext
		}
		if reply.Stop != "" {
			return emit(decoder.Flush())
		}
		if logits, err = m.runner.Feed(ctx, m.sequence, next, nil); err != nil {
			return err
		}
	}
}
