package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/frontends/chat"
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
	Stop         Stop
	PromptTokens int
	CachedTokens int // of the prompt's, those that an earlier request had computed
	Tokens       int

	PromptTime, ReplyTime time.Duration
}

// Generate answers a request. It keeps the state of the last one, so the next turn of a conversation
// computes only what is new. If it is interrupted, the reply holds the text so far.
func (m *Model) Generate(ctx context.Context, req Request) (Reply, error) {
	params := sample.Params(req.Sampling)
	if err := params.Validate(); err != nil {
		return Reply{}, err
	}
	if req.MaxTokens < 0 || req.Messages != nil && req.Prompt != "" {
		return Reply{}, errors.New("a request takes Messages or a Prompt, and MaxTokens cannot be negative")
	}
	prompt, settled, err := m.encode(req)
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
	if len(prompt) >= m.runner.Context {
		return Reply{}, fmt.Errorf("the prompt has %d tokens, which leaves no room in the context of %d; shorten it or raise --ctx", len(prompt), m.runner.Context)
	}

	start, reply := time.Now(), Reply{PromptTokens: len(prompt)}
	logits, err := m.fill(ctx, prompt, settled, &reply)
	if reply.PromptTime = time.Since(start); err == nil {
		err = m.decode(ctx, req, logits, &reply)
	}
	reply.ReplyTime = time.Since(start) - reply.PromptTime
	return reply, err
}

// fill brings the sequence to the end of the prompt, and leaves a checkpoint after its settled tokens.
func (m *Model) fill(ctx context.Context, prompt []int32, settled int, reply *Reply) ([]float32, error) {
	s := m.sequence
	if err := s.Rewind(prompt[:len(prompt)-1]); err != nil { // the last token must run, to give logits
		return nil, err
	}
	reply.CachedTokens = len(s.Tokens())
	if m.runner.Pool.NeedsCheckpoints() && settled >= reply.CachedTokens {
		if _, err := m.runner.Feed(ctx, s, prompt[reply.CachedTokens:settled], nil); err != nil {
			return nil, err
		}
		if err := s.Save(); err != nil {
			return nil, err
		}
	}
	return m.runner.Feed(ctx, s, prompt[len(s.Tokens()):], nil)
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
		if next[0] = m.sampler.Draw(logits, sample.Params(req.Sampling), m.sequence.Tokens()); m.tokenizer.IsEnd(next[0]) {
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

// encode returns the prompt's tokens, and how many of them the next turn will start with too.
// Templates rewrite the opening of a reply once it is history, so that opening is not settled.
func (m *Model) encode(req Request) (prompt []int32, settled int, err error) {
	if len(req.Messages) == 0 {
		prompt = m.withBOS(m.tokenizer.Encode(req.Prompt, true))
		if bos, _ := m.tokenizer.BOS(); len(prompt) == 0 && bos >= 0 {
			prompt = []int32{bos}
		}
		settled = len(prompt)
	} else {
		if prompt, err = m.render(req.Messages, true); err != nil {
			return nil, 0, err
		}
		closed, _ := m.render(req.Messages, false) // a template that refuses this only costs a checkpoint
		for settled < min(len(closed), len(prompt)) && closed[settled] == prompt[settled] {
			settled++
		}
	}
	if len(prompt) == 0 {
		return nil, 0, errors.New("the prompt is empty, and the model has no token to start from; give some text")
	}
	return prompt, min(settled, len(prompt)-1), nil
}

func (m *Model) render(messages []Message, openReply bool) ([]int32, error) {
	template, err := m.template()
	if err != nil {
		return nil, err
	}
	var turns []chat.Message
	for _, message := range messages {
		turns = append(turns, chat.Message(message))
	}
	vars := chat.Conversation(turns, openReply)
	_, specials := m.tokenizer.Template()
	for name, text := range specials {
		vars.SetDefault(name, text)
	}
	prompt, err := template.Render(vars, time.Now())
	if err != nil {
		return nil, err
	}
	return m.withBOS(m.tokenizer.EncodeMarked(prompt.Text, prompt.Plain)), nil
}

// withBOS starts tokens with exactly one BOS if the model wants it, whether or not the text wrote one.
func (m *Model) withBOS(tokens []int32) []int32 {
	if bos, add := m.tokenizer.BOS(); add && (len(tokens) == 0 || tokens[0] != bos) {
		return slices.Insert(tokens, 0, bos)
	}
	return tokens
}
