package layout

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

var (
	// Tokenizers and templates are named after the models that introduced them.
	mayNameModels = regexp.MustCompile(`^(archs|gen|frontends/(tokenizer|chat))(/|$)`)
	otherPrograms = regexp.MustCompile(`llama\.cpp|llama-bench`)
	helpText      = regexp.MustCompile(`help:"[^"]*"`)
)

// An architecture is one .arch file. Go code that names one is a special case that the next will lack.
func TestGoCodeNamesNoArchitecture(t *testing.T) {
	architectures := testkit.Library(t, "").Architectures()
	if len(architectures) == 0 {
		t.Fatal("there are no architectures")
	}
	for name, p := range load(t) {
		for _, path := range slices.Concat(p.GoFiles, p.IgnoredFiles) {
			if mayNameModels.MatchString(name) || strings.HasSuffix(path, "_test.go") {
				continue
			}
			source, err := os.ReadFile(path)
			testkit.Check(t, err)
			text := otherPrograms.ReplaceAllString(strings.ToLower(string(source)), "")
			if strings.HasPrefix(name, "cmd/") {
				text = helpText.ReplaceAllString(text, "")
			}
			for _, architecture := range architectures {
				if before, _, found := strings.Cut(text, architecture); found {
					t.Errorf("%s:%d names %s", path, 1+strings.Count(before, "\n"), architecture)
				}
			}
		}
	}
}
