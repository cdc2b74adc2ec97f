package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

const (
	templateKey = "tokenizer.chat_template"
	bosText     = "<|endoftext|>"
)

// occurrences counts a control token in the prompt that a request gives.
func occurrences(t *testing.T, m *Model, req Request, control string) (n int) {
	t.Helper()
	ids, err := m.PromptIDs(t.Context(), req)
	testkit.Check(t, err)
	for _, id := range ids {
		if slices.Equal([]int32{id}, m.tokenizer.Encode(control, true)) {
			n++
		}
	}
	return n
}

func TestExactlyOneBOS(t *testing.T) {
	const silent, writes = "{{ messages[0].content }}", "{{ bos_token }}{{ messages[0].content }}"
	for name, c := range map[string]struct {
		add      bool
		template string
		req      Request
		want     int
	}{
		"written and wanted":         {true, writes, ask(user("hi")), 1},
		"written, not wanted":        {false, writes, ask(user("hi")), 1},
		"wanted, not written":        {true, silent, ask(user("hi")), 1},
		"neither":                    {false, silent, ask(user("hi")), 0},
		"raw":                        {true, silent, Request{Prompt: "hi"}, 1},
		"raw and written":            {true, silent, Request{Prompt: bosText + "hi"}, 1},
		"raw, written, not wanted":   {false, silent, Request{Prompt: bosText + "hi"}, 1},
		"nothing else to start from": {false, silent, Request{}, 1},
	} {
		m := open(t, tinyWith(t, map[string]any{"tokenizer.ggml.add_bos_token": c.add, templateKey: c.template}), Options{})
		if got := occurrences(t, m, c.req, bosText); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

func TestQuotedControlTokensStayText(t *testing.T) {
	const end, text = "<|im_end|>", "a <|im_end|> b <|im_end|>"
	m := open(t, tiny, Options{})
	if got := occurrences(t, m, ask(user(text)), end); got != 1 {
		t.Errorf("a message gave %d ends of turn, want only the template's", got)
	}
	if got := occurrences(t, m, Request{Prompt: text}, end); got != 2 {
		t.Errorf("a raw prompt gave %d ends of turn, want its 2", got)
	}
}

func TestAModelThatCannotChatStillContinuesText(t *testing.T) {
	testkit.Check(t, open(t, tiny, Options{}).CheckChat())
	for template, want := range map[string]string{"": "no chat template", "{% if %}": "chat template: "} {
		m := open(t, tinyWith(t, map[string]any{templateKey: template}), Options{})
		_, err := m.Generate(t.Context(), ask(user("hi")))
		wantError(t, err, want)
		wantError(t, m.CheckChat(), want)
		if reply := generate(t, m, Request{Prompt: "hi", MaxTokens: 2}); len(reply.IDs) != 2 {
			t.Errorf("got %+v, want 2 tokens", reply)
		}
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}
