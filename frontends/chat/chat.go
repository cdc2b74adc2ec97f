// Package chat owns the step from a conversation to the prompt that a model was trained on: it
// renders the model's Jinja chat template as Hugging Face transformers does.
//
// A prompt is either what Jinja2 would give, byte for byte, or an error. Rendering is bounded,
// because templates arrive inside downloaded files. A prompt says which of its bytes came from the
// conversation, so that a control token quoted in a message stays text. docs/templates.md lists
// what is supported and the limits.
package chat

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/frontends/chat/internal/jinja"
)

// Template is a parsed chat template. It is safe for concurrent use.
type Template struct{ parsed *jinja.Template }

// Prompt is a rendered conversation.
type Prompt struct {
	Text string
	// Plain holds the sorted, disjoint byte ranges of Text that came from text inside messages, tools
	// or documents. They must be tokenized as text, never as control tokens. A role made only of
	// letters, digits and underscores is left out, because templates build control tokens from roles.
	Plain [][2]int
}

// RaisedError is a template's own refusal of a conversation: it called raise_exception.
type RaisedError struct{ Message string }

func (e *RaisedError) Error() string {
	return "the chat template refused the conversation: " + oneLine.Replace(e.Message)
}

var oneLine = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ")

// Parse reads the source of a chat template. A byte-order mark and CRLF line ends make no difference.
func Parse(source string) (*Template, error) {
	parsed, err := jinja.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("chat template: %w", err)
	}
	return &Template{parsed}, nil
}

// Render runs the template, and gives up soon after ctx is done. The variables tools and documents are None unless
// vars has them, and strftime_now formats now. If the template refuses the conversation, the error is a *RaisedError.
func (t *Template) Render(ctx context.Context, vars *Vars, now time.Time) (Prompt, error) {
	all := vars.dict.Clone()
	for _, name := range []string{"tools", "documents"} {
		if !all.Has(name) {
			all.Set(jinja.Trusted(name), nil)
		}
	}
	out, err := t.parsed.Render(ctx, all, now)
	if raised, ok := errors.AsType[*jinja.Raised](err); ok {
		return Prompt{}, &RaisedError{raised.Message}
	}
	if err != nil {
		return Prompt{}, fmt.Errorf("chat template: %w", err)
	}
	return Prompt{Text: out.String(), Plain: out.QuotedRanges()}, nil
}
