package hub

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestChoose(t *testing.T) {
	const (
		sidecars = "mmproj-F16.gguf a.imatrix.gguf MTP-a-Q4_K_M.gguf dflash-a-Q8_0.gguf eagle3-a.gguf a-dspark-F16.gguf "
		split    = "Q6_K/m-Q6_K-00001-of-00002.gguf Q6_K/m-Q6_K-00002-of-00002.gguf"
		many     = sidecars + "m-BF16.gguf m-F16.gguf m-Q2_K.gguf m-Q2_K_L.gguf m-UD-Q4_K_M.gguf m.Q4_K_M.gguf m_q8_0.gguf " + split
	)
	for _, c := range []struct {
		files    string
		ref      Ref
		want     string
		notFound bool
	}{
		{files: many, want: "m.Q4_K_M.gguf"},
		{files: many, ref: Ref{Tag: "f16"}, want: "m-F16.gguf"},
		{files: many, ref: Ref{Tag: "Q2_K"}, want: "m-Q2_K.gguf"},
		{files: many, ref: Ref{Tag: "ud-q4_k_m"}, want: "m-UD-Q4_K_M.gguf"},
		{files: many, ref: Ref{Tag: "Q6_K"}, want: split},
		{files: many, ref: Ref{Path: "Q6_K"}, want: split},
		{files: many, ref: Ref{Path: "Q6_K/m-Q6_K-00002-of-00002.gguf"}, want: split},
		{files: "m-UD-Q4_K_XL.gguf m-F16.gguf", ref: Ref{Tag: "Q4_K_XL"}, want: "m-UD-Q4_K_XL.gguf"},
		{files: sidecars + "m-F16.gguf m-Q8_0.gguf", want: "m-Q8_0.gguf"},
		{files: sidecars + "y.gguf x.gguf", want: "x.gguf"},
		{files: "m-MTP-Q4_K_M.gguf", want: "m-MTP-Q4_K_M.gguf"},
		{files: "config.json model.safetensors m-F32.gguf", want: "config.json"},
		{files: "config.json model.safetensors m-Q8_0.gguf", want: "m-Q8_0.gguf"},

		{files: many, ref: Ref{Tag: "Q4_K"}, notFound: true,
			want: "there is no such tag; use one of BF16, F16, Q2_K, Q2_K_L, Q4_K_M, Q6_K, UD-Q4_K_M, q8_0"},
		{files: many, ref: Ref{Path: "mmproj-F16.gguf"}, notFound: true,
			want: "there is no GGUF model at that path; name the repository alone, or with a tag"},
		{files: "config.json model.safetensors", ref: Ref{Tag: "F16"}, notFound: true,
			want: "the repository has safetensors and no GGUF, so it has no tags; leave out :F16"},
		{files: "m-00001-of-00003.gguf m-00003-of-00003.gguf",
			want: "the repository lacks the shard m-00002-of-00003.gguf; use another tag or revision"},
		{files: sidecars + "config.json pytorch_model.bin",
			want: "the repository has neither a GGUF model nor config.json with model.safetensors; use a copy of the model in one of these formats"},
	} {
		model, err := choose(slices.Sorted(strings.FieldsSeq(c.files)), c.ref)
		got := strings.Join(slices.Concat(model.gguf, model.companions), " ")
		if err != nil {
			got = err.Error()
		}
		if got != c.want || errors.Is(err, ErrNotFound) != c.notFound {
			t.Errorf("%#v among %s:\n got %s (not found: %v)\nwant %s", c.ref, c.files, got, errors.Is(err, ErrNotFound), c.want)
		}
	}
}
