package parity_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/internal/testkit"
)

// expectRefusal wants the cause in the first line, since the lines after it quote the definition.
func expectRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it was accepted; want a refusal that says %q", cause)
	}
	if first, _, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(first, cause) {
		t.Errorf("the refusal does not say %q:\n%v", cause, err)
	}
}

func TestFolderVariantsAreRefused(t *testing.T) {
	config := func(keys string) func(*folder) {
		return func(f *folder) { testkit.Check(t, json.Unmarshal([]byte(keys), &f.Config)) }
	}
	with := func(name string, shape ...int) func(*folder) { return func(f *folder) { f.Tensors[name] = shape } }
	without := func(name string) func(*folder) { return func(f *folder) { delete(f.Tensors, name) } }
	library := testkit.Library(t, "")
	for name, c := range map[string]struct {
		base   string
		change func(*folder)
		cause  string
	}{
		"unknown class":       {"llama", config(`{"architectures": ["LlamaForTokenClassification"]}`), "LlamaForTokenClassification"},
		"yarn, no factor":     {"qwen3", config(`{"rope_scaling": {"rope_type": "yarn"}}`), "lacks a factor"},
		"over the parameters": {"qwen3-untied", config(`{"rope_scaling": {"type": "dynamic", "factor": 4}}`), "is dynamic"},
		"yarn on full layers": {"gemma3-layer-types", config(`{"rope_parameters": {"full_attention": {"rope_type": "yarn", "factor": 4}}}`), "is yarn"},
		"dynamic":             {"llama", config(`{"rope_parameters": {"rope_type": "dynamic", "factor": 2}}`), "is dynamic"},
		"linear, no factor":   {"llama", config(`{"rope_scaling": {"type": "linear"}}`), "lacks a factor"},
		"llama3, no bounds":   {"llama", config(`{"rope_scaling": {"rope_type": "llama3", "factor": 8}}`), "low_freq_factor"},
		"scaled sliding rope": {"gemma3-layer-types", config(`{"rope_parameters": {"sliding_attention": {"rope_type": "linear", "factor": 2}}}`), "sliding_attention"},
		"partial rope":        {"qwen3", config(`{"partial_rotary_factor": 0.5}`), "partial_rotary_factor"},
		"window":              {"qwen3", config(`{"use_sliding_window": true}`), "use_sliding_window"},
		"activation":          {"llama", config(`{"hidden_act": "relu"}`), "is relu"},
		"exact gelu":          {"gemma3-pattern", config(`{"hidden_activation": "gelu"}`), "is gelu and"},
		"bidirectional":       {"gemma3-pattern", config(`{"use_bidirectional_attention": true}`), "bidirectional"},
		"scaled by layer":     {"gpt2", config(`{"scale_attn_by_inverse_layer_idx": true}`), "scales attention"},
		"too few layer types": {"qwen35-text", config(`{"layer_types": ["linear_attention"]}`), "layer_types"},
		"too few layers":      {"llama", config(`{"num_hidden_layers": 1}`), "model.layers.1."},
		"untied, no head":     {"qwen3", config(`{"tie_word_embeddings": false}`), "lacks the tensor lm_head"},
		"quantized":           {"llama", config(`{"quantization_config": {"quant_method": "gptq"}}`), "quantization_config"},
		"8-bit floats":        {"llama", func(f *folder) { f.DType = "F8_E4M3" }, "F8_E4M3"},
		"integers":            {"llama", func(f *folder) { f.DType = "I8" }, "I8"},
		"missing tensor":      {"llama", without("model.layers.1.mlp.up_proj.weight"), "layers.1.mlp.up_proj"},
		"missing norm":        {"qwen35-text", without("model.layers.2.linear_attn.norm.weight"), "layers.2.linear_attn.norm"},
		"missing bias":        {"gpt2", without("h.1.mlp.c_fc.bias"), "layer 1 lacks the bias"},
		"extra tensor":        {"llama", with("model.layers.0.self_attn.q_norm.weight", 16), "layers.0.self_attn.q_norm"},
		"wrong shape":         {"llama", with("model.layers.1.self_attn.k_proj.weight", 64, 64), "k_proj.weight is [64, 64]"},
		"not transposed":      {"gpt2", with("h.0.mlp.c_fc.weight", 192, 48), "c_fc.weight is [192, 48]"},
		"qwen2's window":      {"qwen2", config(`{"use_sliding_window": true}`), "use_sliding_window"},
		"smollm3's window":    {"smollm3", config(`{"use_sliding_window": true}`), "use_sliding_window"},
		"short pattern":       {"nemotron_h-pattern", config(`{"hybrid_override_pattern": "M*"}`), "layers.2."},
		"pattern of numbers":  {"nemotron_h-pattern", config(`{"hybrid_override_pattern": [1, 2]}`), "a letter for each layer"},
		"mamba's activation":  {"nemotron_h", config(`{"mamba_hidden_act": "gelu"}`), "mamba_hidden_act is gelu"},
		"indexes in no list":  {"lfm2-indexes", config(`{"full_attn_idxs": 1}`), "full_attn_idxs in config.json must be a list"},
		"convolution's bias":  {"lfm2", with("model.layers.0.conv.conv.bias", 64), "conv.conv.bias"},
		"no long factors":     {"phi3-long", config(`{"rope_scaling": {"type": "longrope"}}`), "long_factor"},
		"too few factors":     {"phi3-long", config(`{"rope_scaling": {"type": "su", "long_factor": [1, 2], "short_factor": [1, 2]}}`), "long_factor in config.json is [2]"},
		"factors in words":    {"phi3-long", config(`{"rope_scaling": {"type": "su", "long_factor": ["one"], "short_factor": []}}`), "only numbers"},
		"other text model":    {"ministral3", config(`{"model_type": "mistral4"}`), "is mistral4"},
		"no temperature":      {"ministral3", config(`{"rope_parameters": null}`), "llama_4_scaling_beta"},
	} {
		t.Run(name, func(t *testing.T) {
			f := readFolder(t, c.base)
			c.change(&f)
			_, err := testkit.Open(t, library, f.write(t, library, t.TempDir())).Lower()
			expectRefusal(t, err, c.cause)
		})
	}
}

// tinyHeader returns the header of a tiny shape's GGUF, with some keys added.
func tinyHeader(t *testing.T, library *dsl.Library, arch string, keys map[string]any) *dsl.File {
	t.Helper()
	header, err := testkit.Open(t, library, testkit.Synth(t, library, arch+"-tiny", "Q8_0")).Header()
	testkit.Check(t, err)
	for key, value := range keys {
		header.Meta[arch+"."+key] = value
	}
	return header
}

// addTensors is for those that must never be read, whose shapes do not matter.
func addTensors(header *dsl.File, names ...string) {
	for _, name := range names {
		header.Tensors = append(header.Tensors, dsl.Tensor{Name: name, Shape: []int{4}, Format: "f32"})
	}
}

func TestGGUFVariantsAreRefused(t *testing.T) {
	type keys = map[string]any
	library := testkit.Library(t, "")
	for name, c := range map[string]struct {
		arch      string
		keys      keys
		drop, add string // tensors
		cause     string
	}{
		"yarn":                       {arch: "gemma3", keys: keys{"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0}, cause: "is yarn"},
		"unknown rope key":           {arch: "llama", keys: keys{"rope.scaling.alpha": 1.2}, cause: "rope.scaling.alpha"},
		"experts that are not there": {arch: "llama", keys: keys{"expert_count": int64(8)}, cause: "ffn_gate_inp"},
		"more picks than experts":    {arch: "qwen3moe", keys: keys{"expert_used_count": int64(9)}, cause: "expert_used_count"},
		"uneven groups":              {arch: "deepseek2", keys: keys{"expert_group_count": int64(5)}, cause: "expert_count"},
		"unknown gating":             {arch: "glm4moe", keys: keys{"expert_gating_func": int64(3)}, cause: "expert_gating_func"},
		"no layer to borrow from":    {arch: "gemma4", keys: keys{"attention.shared_kv_layers": int64(6)}, cause: "shared_kv_layers"},
		"a scale of another shape":   {arch: "qwen3", add: "blk.0.attn_q.scale", cause: "blk.0.attn_q.scale"},
		"not causal":                 {arch: "gemma3", keys: keys{"attention.causal": false}, cause: "attention.causal"},
		"too few layers":             {arch: "qwen35", keys: keys{"block_count": int64(4)}, cause: "blk.4."},
		"wrong shape":                {arch: "qwen3", keys: keys{"feed_forward_length": int64(256)}, cause: "blk.0.ffn_"},
		"missing tensor":             {arch: "llama", drop: "blk.2.attn_v.weight", cause: "blk.2.attn_v.weight"},
		"missing bias":               {arch: "gpt2", drop: "blk.1.attn_qkv.bias", cause: "layer 1 lacks the bias"},
		"reranker":                   {arch: "qwen3", add: "cls.output.weight", cause: "cls.output.weight"},
		"Ollama's head order":        {arch: "qwen35", drop: "blk.0.ssm_dt.bias", add: "blk.0.ssm_dt", cause: "ssm.v_head_reordered"},
		"Ollama's mistral3":          {arch: "mistral3", keys: keys{"rope.scaling_beta": 0.1}, cause: "rope.scaling_beta"},
		"half a long rope":           {arch: "phi3", add: "rope_factors_short.weight", cause: "rope_factors_long"},
		"yarn's extrapolation":       {arch: "mistral3", keys: keys{"rope.scaling.yarn_ext_factor": 0.5}, cause: "yarn_ext_factor"},
	} {
		t.Run(name, func(t *testing.T) {
			header := tinyHeader(t, library, c.arch, c.keys)
			header.Tensors = slices.DeleteFunc(header.Tensors, func(tensor dsl.Tensor) bool { return tensor.Name == c.drop })
			if c.add != "" {
				addTensors(header, c.add)
			}
			_, err := library.LowerGGUF(header)
			expectRefusal(t, err, c.cause)
		})
	}
}

// TestGGUFSpellingsGiveTheSameGraph adds keys that converters write, and that say nothing new.
func TestGGUFSpellingsGiveTheSameGraph(t *testing.T) {
	library := testkit.Library(t, "")
	for arch, keys := range map[string]map[string]any{
		"llama": {
			"expert_count": int64(0), "attention.causal": true, "rope.dimension_count": int64(64), "rope.scaling.type": "none",
			"rope.scaling.factor": 8.0, "rope.scale_linear": 8.0, "rope.scaling.original_context_length": int64(512),
		},
		"granite": {"attention.head_count_kv": []int64{2, 2, 2}, "feed_forward_length": []int64{512, 512, 512}, "rope.scaling.finetuned": true},
		"phi3":    {"attention.sliding_window": int64(262144), "rope.scaling.type": "longrope"},
		"gemma3":  {"attention.sliding_window_pattern": []bool{true, true, true, true, true, false}, "rope.freq_base_swa": 1e4},
		"gpt-oss": {"attention.sliding_window_pattern": []int64{1, 0, 1}},
		"gemma4":  {"attention.sliding_window_pattern": []int64{1, 0, 1, 0, 1, 1, 0}},
		"qwen35": {
			"rope.dimension_sections": []int64{11, 11, 10}, "block_count": int64(6), "nextn_predict_layers": int64(1),
			"attention.recurrent_layers": []bool{true, true, true, false, true, false},
			"attention.head_count_kv":    []int64{0, 0, 0, 2, 0, 2},
		},
	} {
		t.Run(arch, func(t *testing.T) {
			graph := func(keys map[string]any) string {
				m, err := library.LowerGGUF(tinyHeader(t, library, arch, keys))
				testkit.Check(t, err)
				return m.Program.String()
			}
			if got, want := graph(keys), graph(nil); got != want {
				t.Errorf("with %v the graph is\n%s\nwant\n%s", slices.Sorted(maps.Keys(keys)), got, want)
			}
		})
	}
}

func TestAnyNumberMayBeGivenForEachLayer(t *testing.T) {
	library := testkit.Library(t, "")
	for _, shape := range testkit.TinyShapes(t) {
		t.Run(shape, func(t *testing.T) {
			header := tinyHeader(t, library, strings.TrimSuffix(shape, "-tiny"), nil)
			plain, err := library.LowerGGUF(header)
			testkit.Check(t, err)
			for key, value := range header.Meta {
				switch x := value.(type) {
				case int64:
					header.Meta[key] = slices.Repeat([]int64{x}, plain.Layers)
				case float64:
					header.Meta[key] = slices.Repeat([]float64{x}, plain.Layers)
				}
			}
			listed, err := library.LowerGGUF(header)
			testkit.Check(t, err)
			if diff := cmp.Diff(plain.Program.String(), listed.Program.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNoTensorOrRopeKeyGoesUnread(t *testing.T) {
	library := testkit.Library(t, "")
	for _, shape := range testkit.TinyShapes(t) {
		t.Run(shape, func(t *testing.T) {
			header := tinyHeader(t, library, strings.TrimSuffix(shape, "-tiny"), nil)
			extra := *header
			extra.Tensors = append(slices.Clone(header.Tensors), dsl.Tensor{Name: "blk.1.attn_sub_norm.weight", Shape: []int{4}, Format: "f32"})
			_, err := library.LowerGGUF(&extra)
			expectRefusal(t, err, "attn_sub_norm")
			header.Meta[header.Meta["general.architecture"].(string)+".rope.scaling.alpha"] = 1.2
			_, err = library.LowerGGUF(header)
			expectRefusal(t, err, "rope.scaling.alpha")
		})
	}
}

func TestADraftHeadIsLeftOut(t *testing.T) {
	library := testkit.Library(t, "")
	for _, shape := range []string{"deepseek2", "exaone4", "glm4", "glm4moe", "nemotron_h_moe", "qwen35", "qwen35moe", "qwen3next"} {
		t.Run(shape, func(t *testing.T) {
			header := tinyHeader(t, library, shape, nil)
			plain, err := library.LowerGGUF(header)
			testkit.Check(t, err)
			addTensors(header, fmt.Sprintf("blk.%d.nextn.eh_proj.weight", plain.Layers))
			_, err = library.LowerGGUF(header)
			expectRefusal(t, err, "nextn.eh_proj")

			header.Meta[shape+".block_count"], header.Meta[shape+".nextn_predict_layers"] = int64(plain.Layers+1), int64(1)
			for key, value := range header.Meta {
				if list, ok := value.([]int64); ok && len(list) == plain.Layers {
					header.Meta[key] = append(list, 2)
				}
			}
			drafting, err := library.LowerGGUF(header)
			testkit.Check(t, err)
			if diff := cmp.Diff(plain.Program.String(), drafting.Program.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Ollama's converter shifts the norms, negates A and reorders the value heads as llama.cpp's does.
func TestOllamasQwen35GivesTheSameGraph(t *testing.T) {
	library := testkit.Library(t, "")
	plain, err := library.LowerGGUF(tinyHeader(t, library, "qwen35", nil))
	testkit.Check(t, err)
	sections := []int64{11, 11, 10}
	header := tinyHeader(t, library, "qwen35", map[string]any{
		"rope.dimension_sections": sections, "rope.mrope_section": sections, "rope.mrope_interleaved": true,
		"attention.head_count_kv": []int64{0, 0, 0, 2, 0}, "ssm.v_head_reordered": true,
	})
	for i := range header.Tensors {
		header.Tensors[i].Name = strings.Replace(header.Tensors[i].Name, "ssm_dt.bias", "ssm_dt", 1)
	}
	addTensors(header, "v.blk.0.attn_q.weight", "v.patch_embed.bias", "mtp.fc.weight", "mtp.layers.0.attn_q.weight")
	exported, err := library.LowerGGUF(header)
	testkit.Check(t, err)
	respell := strings.NewReplacer("ssm_dt.bias", "ssm_dt").Replace
	if diff := cmp.Diff(respell(plain.Program.String()), respell(exported.Program.String())); diff != "" {
		t.Error(diff)
	}
}

func TestOllamasGemma4IsAccepted(t *testing.T) {
	library := testkit.Library(t, "")
	header := tinyHeader(t, library, "gemma4-moe", nil)
	for i := range header.Tensors {
		header.Tensors[i].Name = strings.Replace(header.Tensors[i].Name, "ffn_down_exps.scale", "ffn_gate_inp.per_expert_scale", 1)
	}
	addTensors(header, "v.blk.0.attn_q.weight", "a.conv1d.0.weight", "mm.a.fc.weight", "model.vision_tower.std_bias")
	m, err := library.LowerGGUF(header)
	testkit.Check(t, err)
	if !strings.Contains(m.Program.String(), "@*.ffn_gate_inp.per_expert_scale") {
		t.Errorf("the graph does not read the experts' scales:\n%s", m.Program)
	}
}
