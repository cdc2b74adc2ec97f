package tokenizer

// Many files name one end token though the model ends its turn with another, so these count too.
var (
	// endMarkers end generation even in a GGUF file that has them as text, as some early conversions do.
	endMarkers = []string{
		"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|end|>",
		"<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<eos>", "<end_of_turn>", "<turn|>", "<|tool_response>",
		"<end_of_utterance>", "<｜end▁of▁sentence｜>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>",
	}
	// ambiguousEndMarkers count only as control tokens: to Qwen and Gemma, </s> is an HTML tag.
	ambiguousEndMarkers = []string{
		"</s>", "<EOT>", "▁<EOT>", "[EOT]", "[EOS]", "[e~[",
		"<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]", "<fim-repo>", "<REPO>", "<reponame>",
	}
)

// markedEnds returns the control tokens whose text says that they end generation.
func (t *Tokenizer) markedEnds() map[int32]bool {
	isControl := func(text string) bool { return t.added.tokens[text].control }
	ends := map[int32]bool{}
	for _, markers := range [][]string{endMarkers, ambiguousEndMarkers} {
		for _, text := range markers {
			// In the formats of gpt-oss and Solar, <|end|> closes one message of an answer that goes on.
			goesOn := text == "<|end|>" && (isControl("<|call|>") || isControl("<|calls|>"))
			if isControl(text) && !goesOn {
				ends[t.added.tokens[text].id] = true
			}
		}
	}
	return ends
}
