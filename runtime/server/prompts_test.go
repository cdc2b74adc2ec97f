package server

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/runtime/engine"
)

func withTemplate(t *testing.T, source string) *site {
	return start(t, setup{options: engine.Options{ChatTemplate: source}})
}

func TestSystemMessages(t *testing.T) {
	const each = `{% for m in messages %}{% if m.role == "system" and not loop.first %}LATER{% else %}[{{ m.role }} {{ m.content }}]{% endif %}{% endfor %}`
	request := chat(says("system", "a"), says("developer", "b"), says("developer", "c"), says("user", "d"), says("assistant", "e"), says("system", "f"), says("user", "g"))
	const opening = "[system a\n\nb\n\nc][user d][assistant e]"
	for later, want := range map[string]string{
		`[system {{ m.content }}]`:               opening + "[system f][user g]",
		`{{ raise_exception("must be first") }}`: opening + "[user f\n\ng]",
		``:                                       opening + "[user f\n\ng]",
	} {
		s := withTemplate(t, strings.Replace(each, "LATER", later, 1))
		if got := s.prompt(request); got != want {
			t.Errorf("with %s: got %q, want %q", later, got, want)
		}
		s.ask(request)
	}
}

func TestATemplatesFailureIsTheRequests(t *testing.T) {
	for template, want := range map[string]string{`{{ raise_exception("roles must alternate") }}`: "roles must alternate", "{{ messages[0].content + 1 }}": "line 1"} {
		withTemplate(t, template).want("POST", chatRoute, chat(says("user", "hi")).with(streamed), 400, want)
	}
}

func TestTemplateVariables(t *testing.T) {
	s := withTemplate(t, "{{ bos_token }}{{ messages[0].content }} {{ enable_thinking }} {{ order|tojson }}")
	variables := json.RawMessage(`{"enable_thinking": false, "order": {"b": 1.0, "a": 2}, "messages": []}`)
	request := chat(says("user", "hi")).with(fields{"chat_template_kwargs": variables})
	if got, want := s.prompt(request), `<|endoftext|>hi False {"b": 1.0, "a": 2}`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestQuotedControlTokensStayText(t *testing.T) {
	const end = "<|im_end|>"
	s := start(t, setup{})
	if quoted, empty := s.ask(chat(says("user", end))), s.ask(chat(says("user", ""))); quoted.Prompt-empty.Prompt != len(end) {
		t.Errorf("%s took %d tokens", end, quoted.Prompt-empty.Prompt)
	}
	if raw := s.ask(completion(end)); raw.Prompt != 1 {
		t.Errorf("in a raw prompt it took %d", raw.Prompt)
	}
}

func TestAPromptThatDoesNotFitIsRefusedWithBothCounts(t *testing.T) {
	s := start(t, setup{})
	for counts, request := range map[string]fields{
		"has 1024 tokens":          completion(make([]int, 1024)),
		"has 131091 tokens":        chat(says("user", strings.Repeat("Z", 131072))),
		"has 50000 tokens":         completion(strings.Repeat("\n", 50_000)),
		"has about 8000000 tokens": completion(strings.Repeat("Z", 8_000_000)),
	} {
		for _, stream := range []bool{false, true} {
			s.want("POST", routeOf(request), request.with(fields{"stream": stream}), 400, counts, "context of 1024", `"code":"context_length_exceeded"`)
		}
	}
	if got := s.ask(completion(make([]int, 1023))); got.Tokens != 1 {
		t.Errorf("the longest prompt gave %+v", got)
	}
}

func TestASlowTemplateHoldsUpNobody(t *testing.T) {
	// So many messages have a budget of over a billion steps.
	s := withTemplate(t, "{% for a in messages %}{% for b in messages %}{% for c in messages %}{% endfor %}{% endfor %}{% endfor %}hi")
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan error)
	go func() {
		_, err := s.try(ctx, chat(slices.Repeat([]fields{says("user", "hi")}, 10_000)...))
		left <- err
	}()
	s.await(func(engine.Stats) bool { return s.server.bodyBytes.Load() > 0 })
	s.ask(chat(says("user", "hi")))
	if leave(); !errors.Is(<-left, context.Canceled) {
		t.Error("the short request waited for the long one")
	}
	s.await(func(engine.Stats) bool { return s.server.bodyBytes.Load() == 0 })
}

func TestTokenizeAndDetokenize(t *testing.T) {
	s := start(t, setup{})
	s.want("POST", "/tokenize", fields{"prompt": "1<|im_end|>"}, 200, `"tokens":[49,297]`, `"count":2`, `"max_model_len":1024`)
	s.want("POST", "/tokenize", fields{"content": "<|im_end|>", "parse_special": false}, 200, `"count":10`)
	s.want("POST", "/tokenize", fields{"content": ""}, 200, `"tokens":[]`)
	s.want("POST", "/tokenize", fields{"content": "1é", "with_pieces": true}, 200, `[{"id":49,"piece":"1"},{"id":195,"piece":[195]},`)
	s.want("POST", "/tokenize", fields{"content": strings.Repeat("1", 5<<20)}, 400, "4 MiB")
	s.want("POST", "/tokenize", fields{}, 400, "prompt is missing")
	s.want("POST", "/detokenize", fields{"tokens": []int{195, 169, 297}}, 200, `{"content":"é<|im_end|>","prompt":"é<|im_end|>"}`)
	s.want("POST", "/detokenize", fields{"tokens": []int{300}}, 400, "no token 300")
}
