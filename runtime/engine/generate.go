package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/runtime/sample"
	"github.com/sinter/sinter/runtime/sched"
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
	if len(p.tokens) >= m.runner.Context {
		return Reply{}, fmt.Errorf("the prompt has %d tokens, which leaves no room in the context of %d; shorten it or raise --ctx", len(p.tokens), m.runner.Context)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	job, err := m.scheduler.Submit(ctx, sched.Request{
		Prompt: p.tokens, Checkpoints: p.checkpoints, MaxTokens: req.MaxTokens, Sampling: sample.Params(req.Sampling), IsEnd: m.tokenizer.IsEnd,
	})
	if err != nil {
		return Reply{}, err
	}

	var text strings.Builder
	reply, decoder := Reply{PromptTokens: len(p.tokens)}, m.tokenizer.NewDecoder()
	emit := func(piece string) {
		if text.WriteString(piece); piece != "" && req.Stream != nil {
			err = req.Stream(piece)
		}
	}
	for {
		tokens, result := job.Next()
		for i := 0; i < len(tokens) && err == nil; i++ {
			reply.Tokens++
			emit(decoder.Next(tokens[i].ID))
			err = cmp.Or(err, ctx.Err())
		}
		if err != nil {
			cancel()
		}
		if result == nil {
			continue
		}
		if err = cmp.Or(err, result.Err); err == nil {
			reply.Stop = Stop(result.Reason)
			emit(decoder.Flush())
		}
		reply.Text, reply.CachedTokens, reply.PromptTime, reply.ReplyTime = text.String(), result.Cached, result.PromptTime, result.ReplyTime
		return reply, err
	}
}
