package parity_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/archs"
	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/internal/model"
	"github.com/sinter/sinter/internal/testkit"
)

// expectLlamaCppLogits needs two recordings of the file, both made without flash attention.
// NAME is the truth: the file dequantized to F32, with keys and values in F32. NAME.rounded is llama.cpp
// on the file as it is, with keys and values in F16. Its error sets the limit for the CPU backend,
// which rounds as much.
func expectLlamaCppLogits(t *testing.T, library *dsl.Library, shape, matrices string) (m *model.Model, truth sample) {
	t.Helper()
	name, path := shape+"-"+matrices, testkit.Synth(t, library, shape, matrices)
	if *exchange != "" {
		writeFile(t, filepath.Join(*exchange, name+".gguf"), readFile(t, path))
	}
	m, truth = testkit.Open(t, library, path), recorded(t, name, prompt)
	rounding := median(distances(recorded(t, name+".rounded", prompt), truth))
	got, flipped := compute(t, m, "cpu", prompt), 0
	if matrices != "F32" && routes(t, m) { // rounding to 8 bits flips a router's near ties, in llama.cpp too
		flipped = len(truth) / 4
	}
	expectMostNear(t, "cpu", got, truth, 1.5*rounding+0.002, flipped)
	return m, truth
}

func routes(t *testing.T, m *model.Model) bool {
	t.Helper()
	lowered, err := m.Lower()
	testkit.Check(t, err)
	return slices.ContainsFunc(lowered.Weights, func(w dsl.Info) bool { return strings.Contains(w.Name, "_exps") })
}

func TestTinyShapesAgreeWithLlamaCpp(t *testing.T) {
	const evaluatorLimit = 1e-3 // it rounds nothing, but ggml reads GELU from a table of halves
	library := withExample(t)
	for _, shape := range append(testkit.TinyShapes(t), "olmo2-tiny") {
		for _, matrices := range []string{"F32", "Q4_K_M"} {
			t.Run(shape+"-"+matrices, func(t *testing.T) {
				m, truth := expectLlamaCppLogits(t, library, shape, matrices)
				if matrices != "F32" { // rounding to 8 bits could hide a fault; the evaluator is slow, so it takes few tokens
					expectNear(t, "reference", compute(t, m, "reference", prompt[:5]), truth, evaluatorLimit)
				}
			})
		}
	}
}

// TestOtherShapesAgreeWithLlamaCpp has the variants that need no kernel of their own, and so no built-in shape.
func TestOtherShapesAgreeWithLlamaCpp(t *testing.T) {
	const (
		narrow   = `$embedding_length = 64; $feed_forward_length = 32; $attention.sliding_window = 24; `
		longRope = `$rope.scaling.attn_factor = 1.19; with @rope_factors_long, @rope_factors_short; $rope.scaling.original_context_length = `
		yarn     = `$rope.scaling.type = "yarn"; $rope.scaling.factor = 8.0; $rope.scaling.original_context_length = 2048; `
		latent   = `use tiny_experts; $attention.head_count_kv = 1; $attention.q_lora_rank = 96; $attention.kv_lora_rank = 64; $rope.dimension_count = 32
			$attention.key_length = 96; $attention.value_length = 64; $attention.key_length_mla = 96; $attention.value_length_mla = 40
			$leading_dense_block_count = 1; $expert_shared_count = 1; $expert_gating_func = 1; $expert_weights_norm = true; `
	)
	for shape, keys := range map[string]string{ // each is named ARCH-VARIANT
		"gemma3-27b":      narrow + `$block_count = 62; $attention.key_length = 32; $attention.value_length = 32`,
		"exaone4-32b":     narrow + `$block_count = 64`,
		"phi3-long":       longRope + `64`,
		"phi3-short":      longRope + `512`,
		"glm4-mrope":      `$rope.dimension_count = 32; $rope.dimension_sections = 4, 6, 6, 0`,
		"glm4-yarn":       yarn + `$rope.dimension_count = 32; $rope.scaling.attn_factor = 1.1; $rope.scaling.yarn_attn_factor = 0.5`,
		"mistral3-betas":  yarn + `$rope.scaling.yarn_beta_fast = 8.0; $rope.scaling.yarn_beta_slow = 4.0; $rope.scaling.yarn_log_multiplier = 0.5`,
		"qwen3moe-scaled": `use tiny_experts; with @attn_q.scale, @attn_output.scale, @ffn_up_exps.scale, @ffn_down_exps.scale`,
		"deepseek2-large": latent + yarn + `$rope.scaling.yarn_log_multiplier = 0.1; $attention.temperature_scale = 0.3; $attention.temperature_length = 41`,
		"granite-no-rope": `$rope.scaling.finetuned = false; $logit_scale = 2.0; $attention.scale = 0.0; $residual_scale = 0.0`,
	} {
		t.Run(shape, func(t *testing.T) {
			arch, _, _ := strings.Cut(shape, "-")
			text, err := fs.ReadFile(archs.Files, arch+".arch")
			testkit.Check(t, err)
			library, added := testkit.Library(t, ""), fmt.Sprintf("shape %q { use tiny; %s }\nshape \"", shape, keys)
			testkit.Check(t, library.Override(arch+".arch", strings.Replace(string(text), `shape "`, added, 1)))
			expectLlamaCppLogits(t, library, shape, "F32")
		})
	}
}
