package chat_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sinter/sinter/frontends/chat"
)

// repeatedly returns a template that starts ns.v at first and updates it count times.
func repeatedly(first, update string, count int) string {
	return fmt.Sprintf("{%% set ns = namespace(v=%s) %%}{%% for i in range(%d) %%}{%% set ns.v = %s %%}{%% endfor %%}", first, count, update)
}

func TestRunawayTemplatesAreRefused(t *testing.T) {
	const forever = "{% for i in range(99999) %}{% for j in range(99999) %}"
	for name, test := range map[string]struct{ source, want string }{
		"long source":       {strings.Repeat("x", 1<<20+1), "over the limit of 1048576"},
		"nested brackets":   {"{{ " + strings.Repeat("(", 9999) + " }}", "nested over the limit"},
		"nested signs":      {"{{ " + strings.Repeat("-", 9999) + "1 }}", "nested over the limit"},
		"nested nots":       {"{{ " + strings.Repeat("not ", 9999) + "1 }}", "nested over the limit"},
		"nested targets":    {"{% set " + strings.Repeat("(", 9999) + " %}", "nested over the limit"},
		"nested blocks":     {strings.Repeat("{% if 1 %}", 9999), "nested over the limit"},
		"long chain":        {"{{ 1" + strings.Repeat("+1", 99999) + " }}", "evaluation is nested"},
		"long number":       {"{{ " + strings.Repeat("9", 9999) + " }}", "4300 digits"},
		"recursive macro":   {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls are nested"},
		"recursive default": {"{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "calls are nested"},
		"recursive loop":    {"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", "calls are nested"},
		"branching macro":   {"{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(99) }}", "steps"},
		"nested loops":      {forever + "{% endfor %}{% endfor %}", "steps"},
		"endless output":    {forever + strings.Repeat("x", 999) + "{% endfor %}{% endfor %}", "limit of"},
		"endless search":    {"{% set s = 'a' * 999999 %}" + forever + "{{ 'b' if 'b' in s }}{% endfor %}{% endfor %}", "steps"},
		"near misses":       {"{{ 'a' * 999999 + 'b' in 'a' * 2999999 }}", "steps"},
		"doubling string":   {repeatedly("'a'", "ns.v + ns.v", 99), "limit of"},
		"doubling list":     {repeatedly("[1]", "ns.v + ns.v", 99), "limit of"},
		"squaring":          {repeatedly("2", "ns.v * ns.v", 99), "4300 digits"},
		"deep list":         {repeatedly("[]", "[ns.v]", 99999) + "{{ ns.v|tojson }}", "evaluation is nested"},
		"deep key":          {repeatedly("()", "(ns.v,)", 99999) + "{{ {ns.v: 1} }}", "evaluation is nested"},
		"deep generator":    {repeatedly("[1]", "ns.v|select", 99999) + "{{ ns.v|list }}", "evaluation is nested"},
		"shared halves":     {repeatedly("[]", "[ns.v, ns.v]", 99) + "{{ ns.v }}", "limit of"},
		"cyclic namespace":  {repeatedly("1", "ns", 1) + "{{ ns }}", "evaluation is nested"},
		"long range":        {"{{ range(10**9) }}", "limit of 100000"},
		"repeated string":   {"{{ 'a' * 10**9 }}", "a string grew"},
		"repeated list":     {"{{ [1] * 10**30 }}", "a list grew"},
		"power":             {"{{ 10**(10**10) }}", "4300 digits"},
		"powers":            {"{{ 10**10**10**10**10 }}", "4300 digits"},
		"width":             {"{{ '%9999999999999999999999s' % 1 }}", "a string grew"},
		"grouped width":     {"{{ '{:0999999999,}'.format(1) }}", "steps"},
		"precision":         {"{{ '{:.999999999f}'.format(1) }}", "4300 digits"},
		"indentation":       {"{{ [1]|tojson(indent=10**12) }}", "a string grew"},
		"filling":           {"{{ [1]|batch(10**12, 0)|list }}", "a list grew"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := render(test.source, &chat.Vars{})
			wantError(t, err, test.want)
		})
	}
}

// longConversation has a hundred tools and about a kilobyte in each of its messages.
func longConversation(messages int) string {
	user := `"role": "user", "content": "` + strings.Repeat("wörd <x> ", 100) + `"}`
	turn := "{" + user + `, {"role": "assistant", "content": "` + strings.Repeat("answer ", 150) + `"}, `
	tool := `{"type": "function", "function": {"name": "f", "description": "Does it.", "parameters":
		{"type": "object", "properties": {"a": {"type": "string", "description": "What."}}, "required": ["a"]}}}`
	return `{"add_generation_prompt": true, "messages": [` + strings.Repeat(turn, messages/2) + `{"last": true, ` + user +
		`], "tools": [` + strings.Repeat(tool+",", 99) + tool + `]}`
}

// Copying the whole of ns.v in each turn would make 16 GB here, far over the budget.
func TestGrowingAValueIsLinear(t *testing.T) {
	vars := parseVars(t, longConversation(8000))
	direct, err := render("{% for m in messages %}[{{ m.content }}]{% endfor %}", vars)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ first, update string }{
		{"''", "ns.v + '[' + m.content + ']'"},
		{"''", "ns.v ~ '[' ~ m.content ~ ']' if ns.v|length >= 0 and not ns.v.endswith('?')"},
		{"''", "'[' + m.content + ']' + ns.v"}, // the conversation reads the same backwards
		{"''", "(ns.v + '[' + m.content + ']')|trim"},
		{"[]", "ns.v + ['[', m.content, ']'] + [''] * 20"},
	} {
		got, err := render("{% set ns = namespace(v="+test.first+") %}{% for m in messages %}{% set ns.v = "+test.update+
			" %}{% endfor %}{{ ns.v if ns.v is string else ns.v|join }}", vars)
		if err != nil || bracketed(got) != bracketed(direct) {
			t.Errorf("%s: got %d bytes and the error %v, want the %d of printing directly", test.update, len(got.Text), err, len(direct.Text))
		}
	}
}

// Running every turn would take a billion steps.
func TestLoopEndsAtItsStopFlag(t *testing.T) {
	for _, body := range []string{
		"{% if not ns.found %}{% set ns.found = true %}x{% endif %}",
		"{% if ns.found %}{% else %}{% set ns.found = true %}x{% endif %}",
	} {
		got, err := render("{% for i in range(9999) %}{% set ns = namespace() %}{% for j in range(99999) %}"+body+"{% endfor %}{% endfor %}", &chat.Vars{})
		if err != nil || got.Text != strings.Repeat("x", 9999) {
			t.Errorf("%s: got %d bytes and the error %v", body, len(got.Text), err)
		}
	}
}

func TestRealTemplatesRenderALongConversation(t *testing.T) {
	const messages = 3000
	templates, conversation := realTemplates(t), longConversation(messages)
	for name, m := range templates {
		got, err := m.render(t, []byte(conversation))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		quoted := 0
		for _, r := range got.Plain {
			quoted += strings.Count(got.Text[r[0]:r[1]], "<x>")
		}
		if want := 100 * (messages/2 + 1); quoted != want {
			t.Errorf("%s: Plain holds %d of the %d quoted markers", name, quoted, want)
		}
	}
}

func TestRenderingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	runaway := parse(t, "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}")
	if _, err := runaway.Render(ctx, &chat.Vars{}, today); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
