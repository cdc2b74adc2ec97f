package chat_test

import (
	"strings"
	"testing"

	"github.com/sinter/sinter/frontends/chat"
)

// bracketed shows the Plain ranges of a prompt in «».
func bracketed(p chat.Prompt) string {
	var b strings.Builder
	at := 0
	for _, r := range p.Plain {
		b.WriteString(p.Text[at:r[0]] + "«" + p.Text[r[0]:r[1]] + "»")
		at = r[1]
	}
	return b.String() + p.Text[at:]
}

func TestPlainFollowsTheCallersText(t *testing.T) {
	vars := parseVars(t, `{
		"messages": [
			{"role": "tool_2", "content": " a<e>ß\n"},
			{"role": "x|>", "content": [{"role": "inner"}]},
			{"role": "user\n", "content": "x\ty\nz"}
		],
		"tools": [{"name": "f", "n": 1}],
		"documents": [{"role": "doc"}],
		"setting": {"messages": "<s>"}
	}`)
	for expression, want := range map[string]string{
		`'<|' + messages[0].role + '|>'`:         "<|tool_2|>",
		`'<|' + messages[1].role + '|>'`:         "<|«x|>»|>",
		`messages[2].role`:                       "«user\n»",
		`messages[1].content[0].role`:            "«inner»",
		`documents[0].role ~ setting.messages`:   "«doc»<s>",
		`'<' + c|trim + '>' + c[1] + c[2]`:       "<«a<e>ß»>«a<»",
		`('[' ~ c ~ ']')[::-1]`:                  "]«\nß>e<a »[",
		`('[' ~ c ~ ']').split('<e>')|join('|')`: "[« a»|«ß\n»]",
		`c.replace('<e>', '<f>')`:                "« a»<f>«ß\n»",
		`'<x>'.replace('x', c[1])`:               "<«a»>",
		`('x' ~ c|trim)|upper`:                   "X«A<E>SS»",
		`c|tojson`:                               `"« a<e>ß\n»"`,
		`tools|tojson`:                           `[{"«name»": "«f»", "«n»": 1}]`,
		`tools[0]`:                               `{'«name»': '«f»', '«n»': 1}`,
		`c|trim|e`:                               "«a&lt;e&gt;ß»",
		`'%3s|%s' % (c[1], 'b')`:                 "  «a»|b",
		`'{:>2}{}'.format(c[1], 'b')`:            " «a»b",
		`c[1].join('xy')`:                        "x«a»y",
		`c[1] * 2 ~ '.'`:                         "«aa».",
		`messages[2].content|indent(1)`:          "«x\ty\n» «z»",
		`messages[2].content.expandtabs(2)`:      "«x y\nz»",
		`wrap(c[1])`:                             "(«a»)",
		`c|length`:                               "7",
	} {
		source := "{% set c = messages[0].content %}{% macro wrap(x) %}({{ x }}){% endmacro %}{{ " + expression + " }}"
		if got, err := render(source, vars); err != nil || bracketed(got) != want {
			t.Errorf("%s: got %q, %v; want %q", expression, bracketed(got), err, want)
		}
	}
}

func TestConversationTrustsOnlySimpleRoles(t *testing.T) {
	vars := new(chat.Vars).WithConversation([]chat.Message{{Role: "user", Content: "hi"}, {Role: "end|>", Content: "user"}}, true)
	got, err := render("{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}", vars)
	if want := "<|user|>«hi»<|«end|>»|>«user»"; err != nil || bracketed(got) != want {
		t.Errorf("got %q, %v; want %q", bracketed(got), err, want)
	}
}
