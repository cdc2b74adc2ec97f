package engine

import (
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

func TestEveryKindOfDrafterLoadsAndChangesNoText(t *testing.T) {
	library, req := testkit.Library(t, ""), Request{Prompt: "123", MaxTokens: 20}
	path := testkit.Synth(t, library, "qwen35-tiny-mtp", "Q8_0")
	want := generate(t, open(t, path, Options{Draft: "off"}), req).Text
	for _, draft := range []string{"auto", "mtp", tiny, testkit.Synth(t, library, "dflash-small", "Q8_0")} {
		m := open(t, path, Options{Draft: draft})
		if got := generate(t, m, req).Text; got != want || m.runner.Drafter == nil || draft != "auto" && m.scheduler.Stats().Drafted == 0 {
			t.Errorf("%s gives %q after %d drafts, want %q", draft, got, m.scheduler.Stats().Drafted, want)
		}
	}
	for want, o := range map[string]Options{
		"--draft takes auto, off":      {Draft: "missing.gguf"},
		"the reference backend cannot": {Draft: "missing.gguf", Backend: "reference"},
	} {
		if _, err := Open(t.Context(), path, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", o, err, want)
		}
	}
}
