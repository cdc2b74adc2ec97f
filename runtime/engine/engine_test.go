package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/sinter/sinter/internal/testkit"
)

func TestTheSeedDecidesTheText(t *testing.T) {
	req := ask(user("hi"))
	want := generate(t, open(t, tiny, Options{}), req).Text
	m := open(t, tiny, Options{Backend: "exact", Disable: []string{"all"}})
	if got := generate(t, m, req).Text; got != want {
		t.Errorf("the same seed gave %q and %q", got, want)
	}
	if req.Sampling.Seed++; generate(t, m, req).Text == want {
		t.Errorf("two seeds both gave %q", want)
	}
}

func TestStreamedPiecesJoinToTheReply(t *testing.T) {
	m := open(t, tiny, Options{})
	for seed := range uint64(20) { // half of the tokens are bytes of longer characters
		req, joined := ask(user("hi")), ""
		req.Sampling.Seed = seed
		whole := generate(t, m, req)
		g, err := m.Start(t.Context(), req)
		testkit.Check(t, err)
		for piece := range g.Pieces() {
			if joined += piece.Text; piece.Text == "" || !utf8.ValidString(piece.Text) {
				t.Errorf("seed %d streamed %q", seed, piece.Text)
			}
		}
		if reply, err := g.Wait(); err != nil || joined != reply.Text || joined != whole.Text {
			t.Errorf("seed %d: streamed %q for the reply %q; unstreamed, it is %q", seed, joined, reply.Text, whole.Text)
		}
	}
}

func TestWhyAReplyStops(t *testing.T) {
	m := open(t, tiny, Options{Context: 10})
	if reply := generate(t, m, Request{Prompt: "123", MaxTokens: 4}); reply.Stop != StopLength || len(reply.IDs) != 4 {
		t.Errorf("at MaxTokens: %+v", reply)
	}
	if reply := generate(t, m, Request{Prompt: "123"}); reply.Stop != StopContext || len(reply.IDs) != 7 {
		t.Errorf("at the end of the context: %+v", reply)
	}
	third := generate(t, m, Request{Prompt: "123"}).IDs[2]
	m = open(t, tinyWith(t, map[string]any{"tokenizer.ggml.eos_token_id": int64(third)}), Options{})
	if reply := generate(t, m, Request{Prompt: "123"}); reply.Stop != StopEnd || len(reply.IDs) > 2 {
		t.Errorf("at an end token: %+v", reply)
	}
	if reply := generate(t, m, Request{Prompt: "123", MaxTokens: 5, IgnoreEnd: true}); reply.Stop != StopLength || reply.IDs[2] != third {
		t.Errorf("past an end token: %+v", reply)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	m := open(t, tiny, Options{Context: 10})
	for want, req := range map[string]Request{
		"10 tokens, which leaves no room in the context of 10": {Prompt: "0123456789"},
		"MaxTokens is negative":                                {Prompt: "1", MaxTokens: -1},
		"both Messages and a Prompt":                           {Prompt: "1", Messages: []Message{user("2")}},
		"top-p is 2":                                           {Prompt: "1", Sampling: Sampling{TopP: 2}},
	} {
		_, err := m.Generate(t.Context(), req)
		wantError(t, err, want)
	}
}

func TestOpenReportsEitherHalfOfALoad(t *testing.T) {
	for want, meta := range map[string]map[string]any{
		`architecture "lemur"`: {"general.architecture": "lemur"},
		"WordPiece":            {"tokenizer.ggml.model": "bert"},
	} {
		_, err := Open(t.Context(), tinyWith(t, meta), Options{})
		wantError(t, err, want)
	}
}

func TestOpenEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// So long a context draws a notice, just before the weights are read.
	if _, err := Open(ctx, tiny, Options{Context: 1 << 20, Log: func(string) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestThePublishersSamplingIsTheDefault(t *testing.T) {
	ours := open(t, tiny, Options{}).DefaultSampling()
	want := ours
	want.Temperature, want.TopK = 0.25, 0
	m := open(t, tinyWith(t, map[string]any{"general.sampling.temp": 0.25, "general.sampling.top_k": int64(-1)}), Options{})
	if got := m.DefaultSampling(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	notices := ""
	m = open(t, tinyWith(t, map[string]any{"general.sampling.top_p": 7.0}), Options{Log: func(s string) { notices += s }})
	if got := m.DefaultSampling(); got != ours || !strings.Contains(notices, "top-p is 7") {
		t.Errorf("a bad setting gave %+v and the notices %q", got, notices)
	}
}

func TestConcurrentRequestsDoNotMix(t *testing.T) {
	m := open(t, tiny, Options{Parallel: 3})
	want := make([]string, 8)
	for i := range want {
		want[i] = generate(t, m, ask(user(fmt.Sprint(i)))).Text
	}
	var callers sync.WaitGroup
	for i := range want {
		callers.Go(func() {
			if got, err := m.Generate(t.Context(), ask(user(fmt.Sprint(i)))); err != nil || got.Text != want[i] {
				t.Errorf("caller %d got %q and %v, want %q", i, got.Text, err, want[i])
			}
		})
	}
	callers.Wait()
}

func TestUseAfterClose(t *testing.T) {
	m := open(t, tiny, Options{})
	testkit.Check(t, m.Close())
	testkit.Check(t, m.Close())
	if _, err := m.Generate(t.Context(), ask(user("hi"))); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestLogitsThatAreNotFiniteAreAnError(t *testing.T) {
	m := open(t, tinyWith(t, map[string]any{"llama.attention.layer_norm_rms_epsilon": -1e9}), Options{})
	if reply, err := m.Generate(context.Background(), Request{Prompt: "123"}); err == nil || !strings.Contains(err.Error(), "not finite") {
		t.Errorf("got %+v and %v", reply, err)
	}
}
