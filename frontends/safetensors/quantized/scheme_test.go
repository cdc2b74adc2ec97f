package quantized

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRecognize(t *testing.T) {
	settings := func(text string) string { return `{"quantization_config": {` + text + `}}` }
	compressed := func(text string) string { return settings(`"quant_method": "compressed-tensors", ` + text) }
	weights := func(text string) string { return compressed(`"config_groups": {"g": {"weights": {` + text + `}}}`) }
	for _, c := range []struct{ config, modelOpt, refusal string }{
		{config: `{"quantization_config": null}`},
		{config: compressed(`"config_groups": {"g": {"weights": null}}, "sparsity_config": {}, "transform_config": {}`)},
		{config: `{"quantization": {"bits": 4, "group_size": 32, "mode": "mxfp4", "a": {"bits": 8}, "b": false}}`},
		{config: `{}`, modelOpt: `{"quantization": {"quant_algo": "NVFP4"}}`},
		{config: `{}`, modelOpt: `{"quantization": {"quant_algo": null, "kv_cache_quant_algo": "FP8"}}`},

		{config: settings(`"quant_method": "gptq", "bits": 4, "group_size": 128`), refusal: `by "gptq"`},
		{config: settings(`"quant_method": "exl3", "bits": 4.5`), refusal: `by "exl3"`},
		{config: settings(`"load_in_4bit": true`), refusal: "no name"},
		{config: `{"quantization": 4}`, refusal: "no name"},
		{config: `{"text_config": ` + settings(`"quant_method": "awq"`) + `}`, refusal: `by "awq"`},
		{config: settings(`"quant_method": "fp8", "weight_block_size": [16, 16]`), refusal: "blocks of [16 16]"},
		{config: settings(`"quant_method": "fp8", "weight_block_size": [0, 128]`), refusal: "blocks of [0 128]"},
		{config: weights(`"type": "int", "num_bits": 8`), refusal: `"int" of 8 bits`},
		{config: weights(`"type": "float", "num_bits": 6`), refusal: `"float" of 6 bits`},
		{config: weights(`"type": "float", "num_bits": 8, "symmetric": false`), refusal: "zero points"},
		{config: compressed(`"transform_config": {"config_groups": {}}`), refusal: "rotated"},
		{config: compressed(`"sparsity_config": {"format": "sparse-24-bitmask"}`), refusal: "sparse"},
		{config: `{"quantization": {"bits": 1, "group_size": 128}}`, refusal: "of 1 bits"},
		{config: `{"quantization": {"bits": 4, "group_size": 64, "a": {"mode": "nf4"}}}`, refusal: `"nf4"`},
		{config: `{"quantization": {"bits": 4, "group_size": 64, "mode": "mxfp4"}}`, refusal: "groups of 64"},
		{config: `{}`, modelOpt: `{"quantization": {"quant_algo": "NVFP4_AWQ"}}`, refusal: "hf_quant_config.json"},
		{config: settings(`"quant_algo": "MIXED_PRECISION", "quantized_layers": {"a": {"quant_algo": "W4A8_AWQ"}}`), refusal: "W4A8_AWQ"},
	} {
		var config, modelOpt map[string]any
		for text, into := range map[string]any{c.config: &config, c.modelOpt: &modelOpt} {
			if err := json.Unmarshal([]byte(text), into); err != nil && text != "" {
				t.Fatal(err)
			}
		}
		if _, err := Recognize(config, modelOpt); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s %s: got %v, want the refusal %q", c.config, c.modelOpt, err, c.refusal)
		}
	}
}
