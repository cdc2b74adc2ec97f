package parity_test

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/runner"
	"github.com/sinter/sinter/internal/testkit"
)

// rounds is what a head is asked, here and in record_heads.py. In each round the model has kept the prompt up to one of
// Kept, the next token is pending, and the head makes three drafts. One that drafts a token at a time is made to go on
// with Wrong, so the round after finds rejected drafts in its state.
var rounds = struct {
	Prompt, Wrong []int32
	Kept          []int
}{prompt, []int32{7, 200, 31}, []int{1, 41, 43, 126}}

// withHead adds an MTP head with the tensors of one of the model's layers. Further ones map names to shapes.
func (f folder) withHead(like int, layer string, further map[string][]int) folder {
	for name, shape := range maps.Clone(f.Tensors) {
		if rest, ok := strings.CutPrefix(name, fmt.Sprintf("model.layers.%d.", like)); ok {
			f.Tensors[layer+rest] = shape
		}
	}
	maps.Copy(f.Tensors, further)
	return f
}

func (f folder) withMTP(like int) folder {
	return f.withHead(like, "mtp.layers.0.", map[string][]int{
		"mtp.fc.weight": {64, 128}, "mtp.norm.weight": {64}, "mtp.pre_fc_norm_embedding.weight": {64}, "mtp.pre_fc_norm_hidden.weight": {64},
	})
}

func (f folder) withNextN() folder {
	const layer = "model.layers.3."
	return f.withHead(2, layer, map[string][]int{
		layer + "eh_proj.weight": {64, 128}, layer + "shared_head.norm.weight": {64}, layer + "enorm.weight": {64}, layer + "hnorm.weight": {64},
	})
}

const blockDrafterClass = "DFlashDraftModel"

// blockDrafter describes a DFlash drafter with two layers, which are Qwen3's.
func blockDrafter(t *testing.T, modelLayers int, taps []int, settings map[string]any) folder {
	f := readFolder(t, "qwen3")
	tensors := map[string][]int{"fc.weight": {64, 64 * len(taps)}, "hidden_norm.weight": {64}}
	for name, shape := range f.Tensors {
		tensors[strings.TrimPrefix(name, "model.")] = shape
	}
	delete(tensors, "embed_tokens.weight")
	f.Tensors = tensors
	maps.Copy(f.Config, map[string]any{
		"architectures": []string{blockDrafterClass}, "block_size": 4, "num_target_layers": modelLayers,
		"dflash_config": map[string]any{"mask_token_id": 259, "target_layer_ids": taps},
	})
	maps.Copy(f.Config, settings)
	return f
}

func TestHeadsAgreeWithTheirPublishers(t *testing.T) {
	library := testkit.Library(t, "")
	window := map[string]any{
		"use_sliding_window": true, "sliding_window": 24, "layer_types": []string{"sliding_attention", "full_attention"}, "tie_word_embeddings": false,
	}
	for name, c := range map[string]struct{ model, drafter folder }{
		"qwen35-mtp":    {model: readFolder(t, "qwen35-text").withMTP(1)},
		"qwen35moe-mtp": {model: readFolder(t, "qwen35moe-text").withMTP(3)},
		"qwen3next-mtp": {model: readFolder(t, "qwen3next").withMTP(3)},
		"glm4moe-mtp":   {model: readFolder(t, "glm4moe").withNextN()},
		"deepseek2-mtp": {model: readFolder(t, "deepseek-v3").withNextN()},
		"dflash":        {readFolder(t, "qwen35moe-text"), blockDrafter(t, 4, []int{2, 0}, nil)},
		"dflash-window": {readFolder(t, "qwen3"), blockDrafter(t, 2, []int{0}, window)},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(cmp.Or(*exchange, t.TempDir()), name)
			config := runner.Config{Threads: 1, StepTokens: 50, Head: runner.NeedHead}
			if c.drafter.Config != nil {
				config.Drafter = testkit.Open(t, library, c.drafter.write(t, library, filepath.Join(dir, "drafter")))
			}
			r, err := runner.Load(testkit.Open(t, library, c.model.write(t, library, dir)), config)
			testkit.Check(t, err)
			defer func() { testkit.Check(t, r.Close()) }()

			var got sample
			sequence, kept := testkit.Drafting{Model: r.Executable, Drafter: r.Drafter}, 0
			for _, next := range rounds.Kept {
				sequence.Keep(t, prompt[kept:next])
				sequence.Propose(t, prompt[next], len(rounds.Wrong), func(logits []float32) int32 {
					got = append(got, sampleOf(logits, 1)...)
					return rounds.Wrong[(len(got)-1)%len(rounds.Wrong)]
				})
				kept = next
			}
			expectNear(t, "cpu", got, recordedDrafts(t, name, dir, len(got)), 2e-3) // its keys and values are halves
		})
	}
}

// recordedDrafts returns a row for each draft, after renewing them if -exchange has the logits.
func recordedDrafts(t *testing.T, name, dir string, rows int) (s sample) {
	t.Helper()
	path := filepath.Join("testdata", "drafts", name+".json")
	if *exchange != "" {
		if writeFile(t, filepath.Join(dir, "rounds.json"), marshal(t, rounds)); !exists(dir + ".f32") {
			t.Skipf("there is no %s.f32 to record", dir)
		}
		var all sample
		logits := readFloats(t, dir+".f32")
		for vocab := len(logits) / rows; len(logits) > 0; logits = logits[vocab:] {
			all = append(all, sampleOf(logits[:vocab], 1)...)
		}
		all.write(t, path)
	}
	if readJSON(t, path, &s); len(s) != rows {
		t.Fatalf("%s has %d rows, want %d", path, len(s), rows)
	}
	return s
}

func TestDraftersThatDoNotFitAreRefused(t *testing.T) {
	library := testkit.Library(t, "")
	m := testkit.Open(t, library, readFolder(t, "qwen35moe-text").write(t, library, t.TempDir()))
	own := func(settings map[string]any) map[string]any {
		return map[string]any{"dflash_config": settings}
	}
	for want, settings := range map[string]map[string]any{
		"its hidden size is 128, and the model's is 64":          {"hidden_size": 128},
		"its vocabulary has 300 tokens, and the model's has 260": {"vocab_size": 300},
		"for a model of 36 layers, and this one has 4":           {"num_target_layers": 36},
		"it reads layer 4, and the model's last is 3":            own(map[string]any{"mask_token_id": 1, "target_layer_ids": []int{0, 4}}),
		"needs the number of a layer":                            own(map[string]any{"mask_token_id": 1, "target_layer_ids": []any{0, -1}}),
		"needs a token of the model's vocabulary":                own(map[string]any{"mask_token_id": 261, "target_layer_ids": []int{0, 1}}),
		"needs a block of 2 or more":                             {"block_size": 1},
		"it is a DFlash2 drafter":                                own(map[string]any{"selector_rank": 8}),
		"a vocabulary of its own":                                {"draft_vocab_size": 100},
	} {
		drafter := testkit.Open(t, library, blockDrafter(t, 4, []int{0, 1}, settings).write(t, library, t.TempDir()))
		if _, err := runner.Load(m, runner.Config{Drafter: drafter}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", settings, err, want)
		}
	}
}

func TestABrokenHeadDoesNotStopItsModel(t *testing.T) {
	library, f := testkit.Library(t, ""), readFolder(t, "qwen35-text").withMTP(1)
	delete(f.Tensors, "mtp.norm.weight")
	m, notices := testkit.Open(t, library, f.write(t, library, t.TempDir())), ""
	r, err := runner.Load(m, runner.Config{Head: runner.TryHead, Log: func(notice string) { notices += notice + "\n" }})
	testkit.Check(t, err)
	if testkit.Check(t, r.Close()); r.Drafter != nil || !strings.Contains(notices, "mtp.norm") {
		t.Errorf("it has the drafter %v, and says %q", r.Drafter, notices)
	}
}
