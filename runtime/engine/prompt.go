package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinter/sinter/frontends/chat"
	"github.com/sinter/sinter/runtime/sched"
	"github.com/sinter/sinter/runtime/state"
)

// prompt is a request in tokens.
type prompt struct {
	tokens      []int32
	checkpoints []int // lengths that the next request is likely to share, shortest first
}

// CheckChat returns the reason why the model takes only a Prompt, or nil if it takes Messages too.
func (m *Model) CheckChat() error {
	_, err := m.template()
	return err
}

func (m *Model) parseTemplate() (*chat.Template, error) {
	source, _ := m.tokenizer.Template()
	if source == "" {
		return nil, fmt.Errorf("%s has no chat template; continue plain text with --raw", m.source.Name)
	}
	t, err := chat.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.source.Name, err)
	}
	return t, nil
}

func (m *Model) encode(req Request) (p prompt, err error) {
	if len(req.Messages) > 0 {
		p.tokens, err = m.render(req.Messages, true)
	} else {
		p.tokens = m.tokenizer.WithBOS(m.tokenizer.Encode(req.Prompt, true))
		if bos := m.tokenizer.BOS(); len(p.tokens) == 0 && bos >= 0 {
			p.tokens = []int32{bos}
		}
	}
	if err == nil && len(p.tokens) == 0 {
		err = errors.New("the prompt is empty, and the model has no token to start from; give some text")
	}
	if err == nil && m.checkpoints {
		p.checkpoints = m.forks(req.Messages, p.tokens[:len(p.tokens)-1])
	}
	return p, err
}

// forks returns where the next request may part from these tokens. An edit parts where the last message
// starts. A further turn parts where it ends, as templates rewrite the opening of a reply once it is history.
func (m *Model) forks(messages []Message, tokens []int32) []int {
	lengths := []int{len(tokens)}
	if len(messages) > 0 {
		blanked := slices.Clone(messages)
		blanked[len(blanked)-1].Content = ""
		edited, _ := m.render(blanked, false) // a template that refuses either only costs a checkpoint
		closed, _ := m.render(messages, false)
		lengths = []int{state.CommonPrefix(edited, tokens), state.CommonPrefix(closed, tokens)}
	}
	return slices.DeleteFunc(lengths, func(n int) bool { return n < sched.MinCheckpoint })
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
	rendered, err := template.Render(vars, time.Now())
	if err != nil {
		return nil, err
	}
	return m.tokenizer.WithBOS(m.tokenizer.EncodeMarked(rendered.Text, rendered.Plain)), nil
}
