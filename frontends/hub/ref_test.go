package hub

import "testing"

func TestParseRef(t *testing.T) {
	for text, want := range map[string]Ref{
		"Qwen/Qwen3.5-0.8B":                    {Repo: "Qwen/Qwen3.5-0.8B"},
		"a/b:UD-Q4_K_XL":                       {Repo: "a/b", Tag: "UD-Q4_K_XL"},
		"hf.co/a/b:q8_0":                       {Repo: "a/b", Tag: "q8_0"},
		"https://huggingface.co/a/b/?x=y:z#no": {Repo: "a/b"},
		"huggingface.co/a/b/tree/v1.0":         {Repo: "a/b", Revision: "v1.0"},
		"hf.co/a/b/tree/refs%2Fpr%2F1:F16":     {Repo: "a/b", Revision: "refs/pr/1", Tag: "F16"},
		"hf.co/a/b/tree/main/BF16":             {Repo: "a/b", Revision: "main", Path: "BF16"},
		"hf.co/a/b/blob/main/config.json":      {Repo: "a/b", Revision: "main"},

		"https://hf.co/a/b/resolve/main/x/m%201.gguf?download=true": {Repo: "a/b", Revision: "main", Path: "x/m 1.gguf"},
	} {
		if got, ok := ParseRef(text); !ok || got != want {
			t.Errorf("ParseRef(%q) = %#v, %v", text, got, ok)
		}
	}
	for _, text := range []string{
		"", "gpt2", "./model", "../model", "/models/x", "~/x", "models/x.gguf", "a/b/c", "a/b/", `C:\a/b`, "a/b:", "a/b:c:d",
		"a--b/c", "a/b c", "shape:qwen3-0.6b:Q4_K_M", "https://example.com/a/b", "hf.co/a", "hf.co/datasets/a",
		"hf.co/a/b/discussions/1", "hf.co/a/b/tree", "hf.co/a/b/tree/..", "hf.co/a/b/tree/%zz", "hf.co/a/b/blob/main/../x.gguf",
	} {
		if got, ok := ParseRef(text); ok {
			t.Errorf("ParseRef(%q) = %#v", text, got)
		}
	}
}
