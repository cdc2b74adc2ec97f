package tokenizer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinter/sinter/frontends/gguf"
)

// TestPublishedVocabularies runs llama.cpp's test sets, whose ids come from each model's own tokenizer.
func TestPublishedVocabularies(t *testing.T) {
	dir := filepath.Join("..", "..", "..", "shared", "vocab")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the published vocabularies are not in %s", dir)
	}
	for _, name := range []string{"gpt-2", "mpt", "starcoder", "refact", "falcon", "deepseek-coder", "deepseek-llm", "llama-spm", "phi-3"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(dir, "ggml-vocab-"+name+".gguf")
			file := must(gguf.Open(path, nil))
			tok := must(FromGGUF(file.Meta))
			if err := file.Close(); err != nil {
				t.Fatal(err)
			}
			texts := strings.Split(string(must(os.ReadFile(path+".inp"))), "\n__ggml_vocab_test__\n")
			lines := strings.Split(string(must(os.ReadFile(path+".out"))), "\n")
			if len(texts) != 47 || len(lines) != 47 {
				t.Fatalf("got %d texts and %d lines of ids, want 46 of each", len(texts)-1, len(lines)-1)
			}
			for i, text := range texts[:46] {
				if got, want := fmt.Sprint(tok.Encode(text, false)), fmt.Sprint(strings.Fields(lines[i])); got != want {
					t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
				}
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
