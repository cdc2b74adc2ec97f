package catalog

import (
	"regexp"
	"testing"

	"github.com/sinter/sinter/frontends/hub"
)

func TestEntriesAreWellFormed(t *testing.T) {
	matches := func(pattern, text string) bool { return regexp.MustCompile("^" + pattern + "$").MatchString(text) }
	previous := ""
	for _, e := range Entries() {
		if _, ok := hub.ParseRef(e.Repository); !ok || e.Architecture == "" || !matches(`[a-z0-9.-]+`, e.Name) || e.Name <= previous {
			t.Errorf("%+v is malformed, or out of order", e)
		}
		if previous = e.Name; (e.Revision != "" || e.SHA256 != nil) && (!matches(`[0-9a-f]{40}`, e.Revision) || len(e.SHA256) == 0) {
			t.Errorf("%s needs both a commit and digests, or neither", e.Name)
		}
		for file, digest := range e.SHA256 {
			if !matches(`[0-9a-f]{64}`, digest) {
				t.Errorf("%s has no valid sha256 for %s", e.Name, file)
			}
		}
	}
}

func TestSuggest(t *testing.T) {
	for name, want := range map[string]string{
		"smolm2-135m":           "smollm2-135m",
		"smollm2":               "smollm2-135m",
		"SmolLM2-360M-Instruct": "smollm2-360m",
		"qwen3:4b":              "qwen3-4b",
		"llama3.2":              "llama-3.2-1b",
		"gemma3-1b":             "gemma-3-1b",
		"gpt-oss":               "gpt-oss-20b",
		"whisper":               "",
		"m":                     "",
		"":                      "",
	} {
		if got := Suggest(name); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", name, got, want)
		}
	}
}
