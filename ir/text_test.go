package ir_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/ir"
	"github.com/sinter/sinter/passes"
)

// stages gives a shape's text before any pass and after each.
func stages(t *testing.T, shape string) []string {
	t.Helper()
	lowered, err := testkit.Library(t, "").LowerShape(shape, "q4_k_m")
	testkit.Check(t, err)
	texts := []string{lowered.Program.String()}
	for _, pass := range passes.All {
		testkit.Check(t, passes.Apply(lowered.Program, []passes.Pass{pass}))
		texts = append(texts, lowered.Program.String())
	}
	return texts
}

func TestTextParsesBack(t *testing.T) {
	library := testkit.Library(t, "")
	for _, shape := range library.Shapes() {
		for stage, text := range stages(t, shape) {
			for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
				p, err := ir.Parse(saved, library.Format)
				if err != nil {
					t.Fatalf("%s after %d passes: %v", shape, stage, err)
				}
				if diff := cmp.Diff(text, p.String()); diff != "" {
					t.Fatalf("%s after %d passes (-printed +parsed):\n%s", shape, stage, diff)
				}
			}
		}
	}
}

// mutate replaces, drops or repeats a word or a line.
func mutate(random *rand.Rand, text string) string {
	pattern := []*regexp.Regexp{words, words, lines}[random.IntN(3)]
	spans := pattern.FindAllStringIndex(text, -1)
	at, from := spans[random.IntN(len(spans))], spans[random.IntN(len(spans))]
	own, other := text[at[0]:at[1]], text[from[0]:from[1]]
	with := []string{"", other, other, own + " " + other, "0", "268435456", "2147483647", "NaN"}
	return text[:at[0]] + with[random.IntN(len(with))] + text[at[1]:]
}

var words, lines = regexp.MustCompile(`[%^@]?[\w.]+|\S`), regexp.MustCompile(`.*\n`)

func TestMutatedTextIsRefusedOrParsesBack(t *testing.T) {
	for _, shape := range []string{"qwen35-tiny", "gemma4-tiny", "gpt-oss-tiny"} { // scans, borrowed histories, and experts
		t.Run(shape, func(t *testing.T) { checkMutations(t, stages(t, shape)) })
	}
}

func checkMutations(t *testing.T, texts []string) {
	library, random, accepted := testkit.Library(t, ""), rand.New(rand.NewPCG(1, 2)), 0
	for i, text := range texts {
		texts[i] = regexp.MustCompile(`(?m)^ *//.*\n`).ReplaceAllString(text, "")
	}
	for range 600 {
		text := mutate(random, texts[random.IntN(len(texts))])
		p, err := ir.Parse(text, library.Format)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("an error of several lines: %v", err)
			}
			continue
		}
		accepted++
		again, err := ir.Parse(p.String(), library.Format)
		if err != nil || again.String() != p.String() {
			t.Fatalf("this was accepted, but does not parse back (%v):\n%s", err, text)
		}
	}
	if accepted == 0 || accepted > 200 {
		t.Errorf("%d of 600 mutations were accepted; most should be refused, but not all", accepted)
	}
}
