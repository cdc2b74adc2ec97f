package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func decode(tok *Tokenizer, ids []int32) string {
	var text strings.Builder
	d := tok.NewDecoder()
	for _, id := range ids {
		text.WriteString(d.Next(id))
	}
	return text.String() + d.Flush()
}

// printed returns the bytes of the tokens, valid UTF-8 or not.
func printed(tok *Tokenizer, ids []int32) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(tok.printed.text[tok.printed.bounds[id]:tok.printed.bounds[id+1]])
	}
	return text.String()
}

// lossless returns tokenizers that add nothing to a text and take nothing from it.
func lossless(t *testing.T) map[string]*Tokenizer {
	all := map[string]*Tokenizer{
		"synthetic":     must(FromGGUF(Synthetic(2000))),
		"SentencePiece": must(FromGGUF(ggufMeta(recording{Base: "pieces", Model: "llama"}))),
		"gemma4":        must(FromGGUF(ggufMeta(recording{Base: "pieces", Model: "gemma4"}))),
	}
	for _, base := range []string{"bytes", "pieces"} {
		all[base] = must(FromFolder(folder(t, files{"tokenizer.json": tokenizerJSON(base, nil)})))
	}
	for _, pre := range []string{"default", "deepseek-llm", "deepseek-v3", "gpt-4o", "llama3"} {
		all[pre] = must(FromGGUF(ggufMeta(recording{Base: "bytes", Model: "gpt2", Pre: pre})))
	}
	return all
}

// anyText mixes markers, parts of them, characters and stray bytes. SentencePiece cannot tell its own mark from a space.
var anyText = rapid.Map(rapid.SliceOf(rapid.OneOf(
	rapid.SampledFrom([]string{"<s>", "</s>", "<", "s>", "<think>", "<|im_end|>", "<0x41>", " ", "\n", "it's", "123", "🙂", "\uFFFD"}),
	rapid.StringN(0, 4, -1),
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 3), func(b []byte) string { return string(b) }),
)), func(parts []string) string { return strings.ReplaceAll(strings.Join(parts, ""), spaceMark, "_") })

func TestPlainTextRoundTrips(t *testing.T) {
	for name, tok := range lossless(t) {
		for seed := range 300 {
			text := anyText.Example(seed)
			ids := tok.Encode(text, false)
			if got := printed(tok, ids); got != text {
				t.Fatalf("%s: %q came back as %q", name, text, got)
			}
			if slices.ContainsFunc(ids, func(id int32) bool { return tok.model.classes[id] == control }) {
				t.Fatalf("%s: %q gave a control token: %v", name, text, ids)
			}
		}
	}
}

func TestStreamingEqualsWhole(t *testing.T) {
	for name, tok := range lossless(t) {
		anyIDs := rapid.SliceOf(rapid.Int32Range(0, int32(tok.Size()-1)))
		for seed := range 200 {
			ids := slices.Concat(anyIDs.Example(seed), tok.Encode(anyText.Example(seed), true), anyIDs.Example(-seed))
			d, got := tok.NewDecoder(), ""
			for _, id := range ids {
				piece := d.Next(id)
				if !utf8.ValidString(piece) {
					t.Fatalf("%s: %v gave the piece %q", name, ids, piece)
				}
				got += piece
			}
			if got, want := got+d.Flush(), string([]rune(printed(tok, ids))); got != want {
				t.Fatalf("%s: %v gave %q, want %q", name, ids, got, want)
			}
		}
	}
}

func TestDecoder(t *testing.T) {
	tok := must(FromGGUF(Synthetic(300)))
	end, think := tok.Encode("<|im_end|>", true)[0], tok.Encode("<think>", true)[0]
	d := tok.NewDecoder()
	var got []string
	for _, id := range []int32{0xF0, 0x9F, end, 0x99, 0x82, 300, -1, think, 0xE4, 'a', 0xE4} {
		got = append(got, d.Next(id))
	}
	got = append(got, d.Flush(), d.Flush())
	if want := []string{"", "", "", "", "🙂", "", "", "<think>", "", "\uFFFDa", "", "\uFFFD", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if n := testing.AllocsPerRun(10, func() { d.Next(260) }); n != 0 {
		t.Errorf("an ordinary token took %v allocations", n)
	}
}

func TestEncodeMarked(t *testing.T) {
	tok := must(FromGGUF(Synthetic(2000)))
	const text = "a<|im_end|>b <think>" // the marker is bytes 1 to 11
	for _, c := range []struct {
		plain   [][2]int
		matches bool
	}{
		{nil, true},
		{[][2]int{{0, 1}, {11, 20}}, true},
		{[][2]int{{5, 5}, {12, 14}}, true},
		{[][2]int{{0, 2}}, false},
		{[][2]int{{0, 1}, {3, 3}, {4, 5}}, false},
		{[][2]int{{10, 20}}, false},
	} {
		if got, want := tok.EncodeMarked(text, c.plain), tok.Encode(text, c.matches); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", c.plain, got, want)
		}
	}
	got := decode(tok, tok.EncodeMarked("<|im_start|>say <|im_end|><|im_end|>", [][2]int{{12, 26}}))
	if want := "say <|im_end|>"; got != want {
		t.Errorf("got the text %q, want %q", got, want)
	}
}

func TestMergesCannotMakeControlTokens(t *testing.T) {
	for _, model := range []string{"gpt2", "llama"} {
		tok := must(FromGGUF(object{
			keyPrefix + "model": model, keyPrefix + "pre": "llama3", keyPrefix + "add_space_prefix": false,
			keyPrefix + "tokens": []string{"E", "N", "EN"}, keyPrefix + "token_type": []int64{typeNormal, typeNormal, typeControl},
			keyPrefix + "merges": []string{"E N"}, keyPrefix + "scores": []float64{0, 0, 0},
		}))
		if got := fmt.Sprint(tok.Encode("EN", false), tok.Encode("EN", true)); got != "[0 1] [2]" {
			t.Errorf("%s: got %s", model, got)
		}
	}
}

// Quadratic splitting or merging would need minutes for these.
func TestLongRuns(t *testing.T) {
	text := strings.Repeat("Z", 131072) + strings.Repeat("\n", 50000) + strings.Repeat(" ", 100000) + "1" + strings.Repeat("a", 50000)
	for name, tok := range lossless(t) {
		if decode(tok, tok.Encode(text, true)) != text {
			t.Errorf("%s: the text changed", name)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	tok := must(FromGGUF(Synthetic(2000)))
	want := tok.Encode(sampleText, true)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if got := tok.Encode(sampleText, true); !slices.Equal(got, want) || decode(tok, got) != sampleText {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	group.Wait()
}

func TestSynthetic(t *testing.T) {
	for _, size := range []int{270, 1000, 262144} {
		tok := must(FromGGUF(Synthetic(size)))
		if tok.Size() != size || len(tok.model.ids) != size {
			t.Errorf("got %d tokens, %d of them distinct, want %d", tok.Size(), len(tok.model.ids), size)
		}
		source, vars := tok.Template()
		ids := tok.Encode(" a"+vars["eos_token"], true)
		if len(ids) != 2 || tok.IsEnd(ids[0]) || !tok.IsEnd(ids[1]) || !strings.Contains(source, vars["eos_token"]) {
			t.Errorf("size %d: got %v for a word and the end of a turn", size, ids)
		}
	}
}

func BenchmarkFromGGUF(b *testing.B) {
	meta := Synthetic(150_000)
	b.ReportAllocs()
	for b.Loop() {
		must(FromGGUF(meta))
	}
}

func BenchmarkEncode(b *testing.B) {
	tok := must(FromGGUF(Synthetic(150_000)))
	text := strings.Repeat(sampleText, 100)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		tok.Encode(text, true)
	}
}
