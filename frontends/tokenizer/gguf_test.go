package tokenizer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if s := fmt.Sprint(err); !strings.Contains(s, cause) || !strings.Contains(s, "; ") || strings.Contains(s, "\n") {
		t.Errorf("got %q, want one line with %q and a cure", s, cause)
	}
}

// syntheticWith changes keys under keyPrefix, and removes those given as nil.
func syntheticWith(change object) object {
	meta := Synthetic(300)
	for key, value := range change {
		meta[keyPrefix+key] = value
	}
	maps.DeleteFunc(meta, func(_ string, value any) bool { return value == nil })
	return meta
}

func TestGGUFRefusals(t *testing.T) {
	for cause, change := range map[string]object{
		"has no tokenizer":            {"model": nil},
		"WordPiece":                   {"model": "bert"},
		`tokenizer "t5"`:              {"model": "t5"},
		`pre-tokenizer "new"`:         {"pre": "new"},
		"tokens has 0 entries":        {"tokens": nil},
		"tokens holds []int64":        {"tokens": []int64{1}},
		"eos_token_id holds string":   {"eos_token_id": "2"},
		"token_type has 1 entries":    {"token_type": []int64{1}},
		"merges is missing":           {"merges": nil},
		"scores has 0 entries":        {"model": "llama"},
		"more than the limit of 1024": {"tokens": []string{strings.Repeat("x", 1025)}, "token_type": []int64{typeControl}},
	} {
		_, err := FromGGUF(syntheticWith(change))
		wantRefusal(t, err, cause)
	}
}

func TestGGUFBOS(t *testing.T) {
	for _, c := range []struct {
		change object
		want   string
	}{
		{nil, "295 false"},
		{object{"add_bos_token": true}, "295 true"},
		{object{"add_bos_token": false, "model": "gemma4"}, "295 true"},
		{object{"add_bos_token": nil, "pre": "llama-bpe"}, "295 true"},
		{object{"add_bos_token": true, "bos_token_id": int64(1<<32 - 1)}, "-1 false"},
		{object{"add_bos_token": nil, "bos_token_id": nil, "model": "llama", "scores": make([]float64, 300)}, "1 true"},
	} {
		tok := must(FromGGUF(syntheticWith(c.change)))
		if got := fmt.Sprint(tok.BOS(), tok.WithBOS(nil) != nil); got != c.want {
			t.Errorf("%v: got %s, want %s", c.change, got, c.want)
		}
	}
}

func TestOllamasGemma4MergesByRank(t *testing.T) {
	meta := ggufMeta(recording{Base: "pieces", Model: "gemma4"})
	want := must(FromGGUF(meta))
	meta[keyPrefix+"model"], meta[keyPrefix+"pre"] = "llama", "gemma4"
	got := must(FromGGUF(meta))
	const text = "the other  thing\n\nin there"
	if got, want := got.WithBOS(got.Encode(text, false)), want.WithBOS(want.Encode(text, false)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func endsOf(tok *Tokenizer) []int32 { return slices.Sorted(maps.Keys(tok.ends)) }

func TestGGUFEnds(t *testing.T) {
	const n = typeNormal
	for name, test := range map[string]struct {
		change object
		want   []int32
	}{
		"by key": {object{"eos_token_id": int64(1), "eot_token_id": int64(2), "eom_token_id": int64(3)}, []int32{1, 2, 3, 295, 297}},
		"mistyped marker, HTML tag": {
			object{"tokens": []string{"a", "<end_of_turn>", "</s>"}, "token_type": []int64{n, n, n}}, []int32{1}},
	} {
		if got := endsOf(must(FromGGUF(syntheticWith(test.change)))); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestPhi3MarkersSwallowWhiteSpace(t *testing.T) {
	for name, want := range map[string]string{"Phi-3 Mini": "ab c", "Phi 3.5 Mini Instruct": "ab c", "Phi 4": "a\n b c"} {
		meta := Synthetic(300)
		meta["general.name"] = name
		tok := must(FromGGUF(meta))
		if got := decode(tok, tok.Encode("a<|im_end|>\n b<|endoftext|> c", true)); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

// SmolLM3 is converted as smaug-bpe, and has words such as " Việt" that no merge makes.
func TestWholeWordsThatNoMergeMakes(t *testing.T) {
	for pre, want := range map[string][]int32{"smaug-bpe": {2}, "pixtral": {2}, "qwen2": {0, 1}} {
		tok := must(FromGGUF(syntheticWith(object{"pre": pre, "tokens": []string{"a", "b", "ab"}, "token_type": nil, "merges": []string{}})))
		if got := tok.Encode("ab", false); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", pre, got, want)
		}
	}
}
