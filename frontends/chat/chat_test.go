package chat_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinter/sinter/frontends/chat"
)

func Example() {
	template, err := chat.Parse("{% for m in messages %}<|{{ m.role }}|>{{ m.content|trim }}{{ eos_token }}{% endfor %}")
	if err != nil {
		panic(err)
	}
	vars := new(chat.Vars).WithConversation([]chat.Message{{Role: "user", Content: " What is <|end|>? "}}, true)
	vars.SetDefault("eos_token", "<|end|>")
	prompt, err := template.Render(context.Background(), vars, time.Now())
	if err != nil {
		panic(err)
	}
	fmt.Println(prompt.Text, prompt.Plain)
	// Output: <|user|>What is <|end|>?<|end|> [[8 24]]
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %v, want one line with %q", err, part)
	}
}

func TestErrorsNameCauseAndLine(t *testing.T) {
	vars := parseVars(t, `{"m": {"content": [1]}}`)
	for source, want := range map[string]string{
		"\n{% include 'x' %}":                                   `line 2: the tag "include" is not supported`,
		"{# \n #}\n{{ 1|random }}":                              `line 3: the filter "random" is not supported`,
		"{% if m %}\r\n{{ 1 is prime }}{% endif %}":             `line 2: the test "prime" is not supported`,
		"{% raw %}\n\n{% endraw %}{{ lipsum() }}":               `line 3: the function lipsum is not supported`,
		"{{ 'a\nb'\n.encode() }}":                               `line 3: the method encode is not supported`,
		"{{ strftime_now('%Q') }}":                              `line 1: the strftime directive "%Q" is not supported`,
		"{{ m.keys() - m.keys() }}":                             `line 1: the difference of sets is not supported`,
		"{{ (1).real }}":                                        `line 1: the attribute real of a number is not supported`,
		"{{ m.items }}":                                         `line 1: cannot print a function`,
		"{{ m|map('upper') }}":                                  `line 1: cannot print a generator`,
		"\n\n{{ 'a' + m.content }}":                             `line 3: cannot apply + to str and list`,
		"{{ m.role.upper() }}":                                  `line 1: dict has no "role"`,
		"{{ m['a\nb'].c }}":                                     `line 2: dict has no "a\nb"`,
		"{{ m.content.append(1) }}":                             `line 1: the sandbox forbids changing`,
		"{% macro f() %}\n{{ x.y }}{% endmacro %}\n\n{{ f() }}": `line 2: "x" is undefined`,
		"{% for x in m %}\n{% endif %}":                         `line 2: found "endif", expected {% endfor %}`,
		"{% if m %}\n\nx":                                       `line 3: found the end of the template, expected {% endif %}`,
		"\xff":                                                  `not valid UTF-8`,
	} {
		_, err := render(source, vars)
		wantError(t, err, want)
	}
}

func TestRaiseException(t *testing.T) {
	_, err := render(`text {{ raise_exception('no\n' ~ 1) }}`, &chat.Vars{})
	if raised, ok := errors.AsType[*chat.RaisedError](err); !ok || raised.Message != "no\n1" {
		t.Errorf("got %#v, want the template's own message", err)
	}
	wantError(t, err, "no 1")
}

func TestStrftimeUsesTheGivenTime(t *testing.T) {
	now := time.Date(2024, time.December, 31, 23, 59, 7, 0, time.FixedZone("east", 3600))
	got, err := parse(t, "{{ strftime_now('%F %T %I%p %j %G-%V') }}").Render(context.Background(), &chat.Vars{}, now)
	if want := "2024-12-31 23:59:07 11PM 366 2025-01"; err != nil || got.Text != want {
		t.Errorf("got %q, %v; want %q", got.Text, err, want)
	}
}

func TestConcurrentRenderingsShareTemplateAndVars(t *testing.T) {
	probes, vars := readProbes(t)
	for _, p := range probes {
		if p.output == nil {
			continue
		}
		template := parse(t, p.source)
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() {
				if got, err := template.Render(context.Background(), vars, today); err != nil || got.Text != *p.output {
					t.Errorf("%s: got %q, %v", p.source, got.Text, err)
				}
			})
		}
		group.Wait()
	}
}
