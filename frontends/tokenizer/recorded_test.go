package tokenizer

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type (
	object = map[string]any
	files  = map[string]string
)

// A recording holds the ids that another implementation gave for sampleText. testdata/record.py makes them.
type recording struct {
	Base           string // "bytes" or "pieces"
	Change         object // to the base's tokenizer.json
	Model, Pre     string // in a GGUF file
	SpacePrefix    bool
	WithinLines    bool // the merges of a newline with other text are left out
	Special, Plain []int32
}

func readTestdata[T any](name string) (value T) {
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join("testdata", name))), &value); err != nil {
		panic(err)
	}
	return value
}

var (
	vocabularies = readTestdata[object]("vocabularies.json")
	sampleText   = vocabularies["text"].(string)
)

// tokenizerJSON returns a small tokenizer.json with some fields, or some fields of its model, replaced.
func tokenizerJSON(base string, change object) string {
	file := maps.Clone(vocabularies[base].(object))
	model := maps.Clone(file["model"].(object))
	maps.Copy(file, change)
	maps.Copy(model, file["model"].(object))
	file["model"] = model
	return string(must(json.Marshal(file)))
}

func folder(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, data := range content {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// ggufMeta converts a small vocabulary as record.py does.
func ggufMeta(r recording) object {
	model := vocabularies[r.Base].(object)["model"].(object)
	tokens := make([]string, len(model["vocab"].(object)))
	for token, id := range model["vocab"].(object) {
		tokens[int(id.(float64))] = token
	}
	if !slices.Contains(tokens, "<think>") {
		tokens = append(tokens, "<think>")
	}
	types, scores := make([]int64, len(tokens)), make([]float64, len(tokens))
	for id, token := range tokens {
		types[id], scores[id] = typeNormal, -float64(id)
		switch {
		case id < 3:
			types[id] = typeControl
		case token == "<think>":
			types[id] = typeUserDefined
		case len(token) == 6 && strings.HasPrefix(token, "<0x"):
			types[id] = typeByte
		}
	}
	meta := object{keyPrefix + "tokens": tokens, keyPrefix + "token_type": types}
	if meta[keyPrefix+"model"] = r.Model; r.Model == "llama" {
		maps.Copy(meta, object{keyPrefix + "scores": scores, keyPrefix + "add_space_prefix": r.SpacePrefix})
		return meta
	}
	var merges []string
	for _, pair := range model["merges"].([]any) {
		if halves, ok := pair.([]any); ok {
			pair = halves[0].(string) + " " + halves[1].(string)
		}
		if merge := pair.(string); !r.WithinLines || !strings.Contains(merge, "\n") || strings.Trim(merge, " \n") == "" {
			merges = append(merges, merge)
		}
	}
	maps.Copy(meta, object{keyPrefix + "pre": r.Pre, keyPrefix + "merges": merges})
	return meta
}

func TestFolderAgreesWithRecordings(t *testing.T) {
	for name, r := range readTestdata[map[string]recording]("folder.json") {
		t.Run(name, func(t *testing.T) {
			tok := must(FromFolder(folder(t, files{"tokenizer.json": tokenizerJSON(r.Base, r.Change)})))
			if diff := cmp.Diff(r.Special, tok.Encode(sampleText, true)); diff != "" {
				t.Error("with control tokens:", diff)
			}
			if diff := cmp.Diff(r.Plain, tok.Encode(sampleText, false)); diff != "" {
				t.Error("without control tokens:", diff)
			}
		})
	}
}

func TestGGUFAgreesWithRecordings(t *testing.T) {
	recordings := readTestdata[map[string]recording]("gguf.json")
	for name := range presets {
		if _, ok := recordings[name]; !ok {
			t.Errorf("the pre-tokenizer %s has no recording; run testdata/record.py", name)
		}
	}
	for name, r := range recordings {
		if diff := cmp.Diff(r.Special, must(FromGGUF(ggufMeta(r))).Encode(sampleText, true)); diff != "" {
			t.Error(name, diff)
		}
	}
}
