package engine

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinter/sinter/frontends/gguf"
	"github.com/sinter/sinter/internal/atomicfile"
	"github.com/sinter/sinter/internal/testkit"
)

func threeParts(t *testing.T) (paths []string) {
	meta, entries := tinyContent(t)
	dir := t.TempDir()
	for i, tensors := range slices.Collect(slices.Chunk(entries, len(entries)/3+1)) {
		meta["split.no"], meta["split.count"], meta["split.tensors.count"] = int64(i), int64(3), int64(len(entries))
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("m-%05d-of-00003.gguf", i+1)))
		testkit.Check(t, atomicfile.Write(paths[i], func(w io.Writer) error { return gguf.Write(w, meta, tensors) }))
		meta = map[string]any{}
	}
	return paths
}

func TestASpillServesOnlyWhatWroteIt(t *testing.T) {
	paths, o := threeParts(t), Options{Spill: 1 << 30, SpillDir: t.TempDir()}
	wantHit := func(after string, want bool) {
		t.Helper()
		m := open(t, paths[0], o)
		if reply := generate(t, m, Request{PromptIDs: testkit.Tokens(1, 200), MaxTokens: 1}); reply.CachedTokens > 0 != want {
			t.Errorf("after %s, %d tokens were cached", after, reply.CachedTokens)
		}
		testkit.Check(t, m.Close())
	}
	wantHit("nothing", false)
	wantHit("a restart", true)
	for _, path := range paths {
		testkit.Check(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		wantHit("a change to "+filepath.Base(path), false)
	}
	o.Draft = paths[0]
	wantHit("a drafter was added", false)
}

func TestAModelInThreeParts(t *testing.T) {
	paths := threeParts(t)
	want := generate(t, open(t, tiny, Options{}), ask(user("hi"))).Text
	if got := generate(t, open(t, paths[2], Options{}), ask(user("hi"))).Text; got != want {
		t.Errorf("the parts say %q, and the whole %q", got, want)
	}

	wantRefusal := func(cause string) {
		t.Helper()
		if _, err := Open(t.Context(), paths[0], Options{}); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	testkit.Check(t, os.Remove(paths[1]))
	wantRefusal("m-00002-of-00003.gguf: part 2 of 3 is missing")
	for _, path := range paths {
		testkit.Check(t, os.WriteFile(path, []byte("version https://git-lfs.github.com/spec/v1\n"), 0o600))
	}
	wantRefusal("Git LFS pointer")
}

// countingFolder writes a model whose layer does nothing, and whose head follows each of its 32 tokens with the next.
func countingFolder(t *testing.T, files map[string]string) string {
	const size = 32
	header, data := map[string]any{}, []byte{}
	add := func(name string, element func(row, column int) bool, shape ...int) {
		start := len(data)
		for i := range map[int]int{1: size, 2: size * size}[len(shape)] {
			data, _ = binary.Append(data, binary.LittleEndian, map[bool]float32{true: 1}[element(i/size, i%size)])
		}
		header[name+".weight"] = map[string]any{"dtype": "F32", "shape": shape, "data_offsets": []int{start, len(data)}}
	}
	add("model.embed_tokens", func(token, i int) bool { return i == token }, size, size)
	add("lm_head", func(token, i int) bool { return i+1 == token }, size, size)
	for _, name := range []string{"norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"} {
		add("model."+name, func(_, _ int) bool { return true }, size)
	}
	for _, name := range []string{"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"} {
		add("model.layers.0."+name+"_proj", func(_, _ int) bool { return false }, size, size)
	}
	text, err := json.Marshal(header)
	testkit.Check(t, err)
	files["model.safetensors"] = string(slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data))
	files["config.json"] = `{"architectures": ["LlamaForCausalLM"], "hidden_size": 32, "intermediate_size": 32, "vocab_size": 32,
		"num_attention_heads": 1, "num_hidden_layers": 1, "rms_norm_eps": 1e-5, "max_position_embeddings": 64, "eos_token_id": 5}`
	dir := t.TempDir()
	for name, content := range files {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func TestAReplyEndsOnAnyEndThatAnyFileNames(t *testing.T) {
	m := open(t, countingFolder(t, map[string]string{
		"tokenizer.json":         `{"model": {"merges": [], "vocab": {"a": 0, "b": 1, "c": 2, "d": 3, "e": 4, "f": 5, "g": 6, "h": 7, "i": 8, "j": 9}}}`,
		"tokenizer_config.json":  `{"eos_token": "j"}`,
		"generation_config.json": `{"eos_token_id": [9, 2], "temperature": 2}`,
	}), Options{})
	for prompt, want := range map[string]string{"a": "b", "d": "e", "g": "hi"} {
		if reply := generate(t, m, Request{Prompt: prompt, MaxTokens: 9}); reply.Text != want || reply.Stop != StopEnd {
			t.Errorf("after %q: got %+v, want the text %q", prompt, reply, want)
		}
	}
}
