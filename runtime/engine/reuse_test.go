package engine

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

func TestReusedStateGivesAFreshModelsReply(t *testing.T) {
	for _, shape := range testkit.TinyShapes(t) {
		t.Run(shape, func(t *testing.T) {
			path := testkit.Synth(t, testkit.Library(t, ""), shape, "Q8_0")
			warm := open(t, path, Options{Draft: "off", Cache: 1 << 30})
			// check compares the last logits too, as a small error in the state may change no token.
			check := func(what string, req Request, cached int) Reply {
				t.Helper()
				fresh := open(t, path, Options{Draft: "off"})
				got, want := generate(t, warm, req), generate(t, fresh, req)
				if got.Text != want.Text || got.Stop != want.Stop || got.CachedTokens < cached || want.CachedTokens != 0 {
					t.Fatalf("%s: got %+v, want %+v with at least %d cached", what, got, want, cached)
				}
				testkit.SameBits(t, what, warm.runner.Logits(0), fresh.runner.Logits(0))
				return got
			}
			const opening = len("assistant\n") + 1 // tokens of a reply's opening, which may be computed again

			system := Message{Role: "system", Content: strings.Repeat("0123456789", 55)} // wraps a ring
			first := generate(t, warm, ask(system, user("one")))
			turn := func(text string) Request {
				return ask(system, user("one"), Message{Role: "assistant", Content: first.Text}, user(text))
			}
			second := check("a second turn", turn("two"), first.PromptTokens-opening)
			check("a repeat", turn("two"), second.PromptTokens-1)
			check("an edited last message", turn("three"), first.PromptTokens)

			g, err := warm.Start(t.Context(), turn("five"))
			testkit.Check(t, err)
			for range g.Pieces() {
				break
			}
			part, err := g.Wait()
			whole := check("after an interruption", turn("five"), part.PromptTokens-1)
			if !errors.Is(err, context.Canceled) || part.Stop != "" || part.Text == "" || !strings.HasPrefix(whole.Text, part.Text) {
				t.Errorf("got %+v and %v, want a start of %q", part, err, whole.Text)
			}
			check("the same system prompt", ask(system, user("six")), len(system.Content))
			check("another conversation", ask(user("six")), 0)
		})
	}
}
