package tokenizer

import (
	"fmt"
	"slices"
)

const (
	minSynthetic = 270

	chatML = `{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}{% endfor %}` +
		`{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}`
)

// Synthetic returns the GGUF metadata of a byte-level BPE tokenizer with exactly size tokens and a ChatML template,
// for models with random weights. Its tokens are the bytes, the lower-case words from the shortest on, and the markers.
// It panics if size is under 270.
func Synthetic(size int) map[string]any {
	if size < minSynthetic {
		panic(fmt.Sprintf("tokenizer: a synthetic vocabulary needs at least %d tokens, not %d", minSynthetic, size))
	}
	markers := []string{"<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"}
	markerTypes := []int64{typeControl, typeControl, typeControl, typeUserDefined, typeUserDefined}
	words := size - len(markers)

	tokens := make([]string, 0, size)
	for _, letter := range letterOf {
		tokens = append(tokens, string(letter))
	}
	letters := tokens['a' : 'z'+1]
	stems := slices.Concat(tokens[' ':' '+1], letters)
	merges := make([]string, words-len(tokens))
	for i := range merges {
		stem, letter := stems[i/len(letters)], letters[i%len(letters)]
		word := stem + letter
		merges[i] = stem + " " + letter
		tokens, stems = append(tokens, word), append(stems, word)
	}
	return map[string]any{
		keyPrefix + "model":         "gpt2",
		keyPrefix + "pre":           "qwen2",
		keyPrefix + "tokens":        append(tokens, markers...),
		keyPrefix + "token_type":    append(slices.Repeat([]int64{typeNormal}, words), markerTypes...),
		keyPrefix + "merges":        merges,
		keyPrefix + "bos_token_id":  int64(words + slices.Index(markers, "<|endoftext|>")),
		keyPrefix + "eos_token_id":  int64(words + slices.Index(markers, "<|im_end|>")),
		keyPrefix + "add_bos_token": false,
		keyTemplate:                 chatML,
	}
}
