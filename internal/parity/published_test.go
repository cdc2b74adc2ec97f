package parity_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sinter/sinter/frontends/hub"
	"github.com/sinter/sinter/internal/testkit"
)

// TestPublishedModelsAgreeWithTransformers was recorded at the revisions 12fd25f7 of SmolLM2 and
// 607a30d7 of GPT-2. The ids are the tokenizer's for text.txt, with no special tokens added.
func TestPublishedModelsAgreeWithTransformers(t *testing.T) {
	for name, repository := range map[string]string{"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"} {
		t.Run(name, func(t *testing.T) {
			ref, _ := hub.ParseRef(repository)
			path, ok := hub.FromEnv().Cached(ref)
			if !ok {
				t.Skipf("not in the cache; `sinter pull %s` fetches it", repository)
			}
			m, dir := testkit.Open(t, testkit.Library(t, ""), path), filepath.Join("testdata", "published")
			tokenizer, err := m.Tokenizer()
			testkit.Check(t, err)
			var ids []int32
			readJSON(t, filepath.Join(dir, name+".json"), &ids)
			if got := tokenizer.Encode(string(readFile(t, filepath.Join(dir, "text.txt"))), false); !slices.Equal(got, ids) {
				t.Errorf("the text's ids are\n%v, want\n%v", got, ids)
			}
			expectNear(t, "cpu", compute(t, m, "cpu", ids), recorded(t, "published-"+name, ids), 2e-3)
		})
	}
}
