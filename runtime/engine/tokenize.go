package engine

import (
	"context"
	"strings"
)

// Tokenizing runs at a few megabytes a second, cannot be interrupted, and may take a hundred bytes for each byte of a word.
const (
	longText      = 64 << 10 // those over it take turns, and leave the other cores to the model
	countedText   = 1 << 20  // a prompt over it is first counted in blocks
	mostTokenized = 4 << 20
)

// TokenizeOptions says how Tokenize reads text. The zero value takes it as text alone.
type TokenizeOptions struct {
	Controls bool // the spelling of a control token becomes that token
	BOS      bool // start with one BOS, if the model wants that
}

// Tokenize returns the tokens of up to 4 MiB of text.
func (m *Model) Tokenize(ctx context.Context, text string, o TokenizeOptions) ([]int32, error) {
	if err := checkTokenizable(text); err != nil {
		return nil, err
	}
	done, err := m.takeTurn(ctx, len(text))
	if err != nil {
		return nil, err
	}
	defer done()
	ids := m.tokenizer.Encode(text, o.Controls)
	if o.BOS {
		ids = m.tokenizer.WithBOS(ids)
	}
	return ids, nil
}

// Detokenize returns the bytes that tokens stand for, with control tokens spelled out. They may end inside a character.
func (m *Model) Detokenize(ids []int32) (string, error) {
	if err := checkIDs(ids, max(m.runner.Vocab, m.tokenizer.Size())); err != nil {
		return "", err
	}
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(m.tokenizer.Bytes(id))
	}
	return text.String(), nil
}

func checkIDs(ids []int32, vocab int) error {
	for _, id := range ids {
		if id < 0 || int(id) >= vocab {
			return badRequest("the model has no token %d; its ids are from 0 to %d", id, vocab-1)
		}
	}
	return nil
}

func checkTokenizable(text string) error {
	if len(text) > mostTokenized {
		return badRequest("the text is over the limit of %d MiB; tokenize it in parts", mostTokenized>>20)
	}
	return nil
}

// takeTurn waits until work on so many bytes of text may begin. Short ones never wait.
func (m *Model) takeTurn(ctx context.Context, bytes int) (done func(), err error) {
	if bytes <= longText {
		return func() {}, nil
	}
	select {
	case m.longTexts <- struct{}{}:
		return func() { <-m.longTexts }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// refuseFarTooLong bounds the work on a prompt by the context and not by its own size. The cuts between
// blocks add a token or two each, so it refuses only what is twice too long.
func (m *Model) refuseFarTooLong(ctx context.Context, text string) error {
	if len(text) <= countedText {
		return nil
	}
	for read, count := 0, 0; read < len(text) && ctx.Err() == nil; {
		block := text[read:min(read+longText, len(text))]
		if read, count = read+len(block), count+len(m.tokenizer.Encode(block, true)); count > 2*m.Context() {
			return &OverflowError{PromptTokens: int(int64(count) * int64(len(text)) / int64(read)), Context: m.Context(), Estimated: true}
		}
	}
	return ctx.Err()
}
