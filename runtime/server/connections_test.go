package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/runtime/engine"
)

var forever = fields{"max_tokens": endless}

func TestAClientThatLeavesFreesItsSlot(t *testing.T) {
	s := start(t, setup{shape: "qwen35-tiny", options: engine.Options{Context: endless}})
	for _, stream := range []bool{false, true} {
		for _, inPrompt := range []bool{true, false} {
			request, before := completion("hi").with(forever).with(fields{"stream": stream}), s.model.Stats()
			if inPrompt {
				request["prompt"] = make([]int, endless/2)
			}
			ctx, leave := context.WithCancel(t.Context())
			go func() { _, _ = s.try(ctx, request) }()
			s.await(func(now engine.Stats) bool {
				return now.Running == 1 && (inPrompt || now.ReplyTokens > before.ReplyTokens)
			})
			leave()
			if s.await(idle); inPrompt && s.model.Stats().ReplyTokens != before.ReplyTokens {
				t.Error("the prompt was computed to its end")
			}
			s.ask(completion("next"))
		}
	}
	s.await(func(engine.Stats) bool {
		_, metrics := s.do("GET", "/metrics", "")
		return strings.Contains(metrics, `client_disconnections_total{model_name="tiny"} 4`)
	})
}

func TestASilentStreamIsKeptAlive(t *testing.T) {
	const silence, patience = 50 * time.Millisecond, time.Second
	s := start(t, setup{options: engine.Options{Context: endless}, timing: timing{silence: silence, patience: patience}})
	leave := s.occupy()
	resp, err := s.open(t.Context(), "POST", completionRoute, completion("hi").with(streamed))
	testkit.Check(t, err)
	want := strings.Repeat(": working\n\n", int(patience/silence)+5) // which outlast every deadline
	got := make([]byte, len(want))
	if _, err := io.ReadFull(resp.Body, got); err != nil || string(got) != want {
		t.Fatalf("got %q and %v", got, err)
	}
	leave()
	reply, err := readReply(resp)
	testkit.Check(t, err)
	same(t, "after the wait", reply, s.ask(completion("hi")))
}

func TestAStalledClientIsDropped(t *testing.T) {
	s := start(t, setup{options: engine.Options{Context: endless}, timing: timing{patience: time.Second}})
	deaf, _ := s.dial()
	body := string(encode(chat(says("user", "hi")).with(forever).with(streamed).with(fields{"logprobs": true, "top_logprobs": 20})))
	post(t, deaf, chatRoute, len(body), body)
	s.await(func(stats engine.Stats) bool { return stats.ReplyTokens > 0 })

	mute, responses := s.dial()
	post(t, mute, chatRoute, 100, "{")
	if resp, err := http.ReadResponse(responses, nil); err != nil || resp.StatusCode != 400 || !resp.Close {
		t.Errorf("half a body got %v and %v", resp, err)
	}
	s.await(idle)
}

func TestARefusedBodyLeavesItsConnectionUsable(t *testing.T) {
	conn, responses := start(t, setup{}).dial()
	for _, c := range []struct {
		path         string
		size, status int
	}{{"/nowhere", 1 << 20, 404}, {completionRoute, maxBody + 1, 413}, {completionRoute, 100, 200}} {
		const request = `{"prompt": "hi"}`
		post(t, conn, c.path, c.size, request+strings.Repeat(" ", c.size-len(request)))
		resp, err := http.ReadResponse(responses, nil)
		testkit.Check(t, err)
		if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != c.status {
			t.Fatalf("%d bytes to %s got %v and %v", c.size, c.path, resp, err)
		}
	}
}

func TestLargeBodiesShareABudget(t *testing.T) {
	s := start(t, setup{})
	large := completion("hi").with(fields{"padding": strings.Repeat(" ", 2*smallBody)})
	s.server.bodyBytes.Add(maxBodies)
	s.want("POST", completionRoute, large, 429)
	s.ask(completion("hi"))
	s.server.bodyBytes.Add(-maxBodies)
	s.ask(large)
}

func TestAFullQueueRefuses(t *testing.T) {
	s := start(t, setup{options: engine.Options{Context: endless, Queue: 3, TenantQueue: 2}, config: Config{Keys: []string{"a", "b"}}})
	leave := s.occupy()
	var queued []*http.Response
	for key, room := range []int{2, 1} {
		client := s.sending("X-Api-Key", s.server.config.Keys[key])
		for range room {
			resp, err := client.open(t.Context(), "POST", completionRoute, completion("hi").with(streamed))
			testkit.Check(t, err)
			queued = append(queued, resp)
		}
		if resp := client.want("POST", completionRoute, completion("hi").with(streamed), 429, "rate_limit_error"); resp.Header.Get("Retry-After") == "" {
			t.Error("there is no Retry-After")
		}
	}
	leave()
	for _, resp := range queued {
		_, err := readReply(resp)
		testkit.Check(t, err)
	}
}

func TestBackgroundRequestsGiveWay(t *testing.T) {
	s := start(t, setup{options: engine.Options{Context: endless}})
	go func() {
		_, _ = s.try(t.Context(), completion("hi").with(forever).with(fields{"priority": "background"}))
	}()
	s.await(func(stats engine.Stats) bool { return stats.Running == 1 })
	if s.ask(completion("urgent")); s.model.Stats().Preemptions != 1 {
		t.Errorf("got %+v", s.model.Stats())
	}
}

func TestAStopGivesRepliesTheirGrace(t *testing.T) {
	for want, c := range map[string]struct {
		tokens int
		grace  time.Duration
	}{"<nil>": {300, time.Hour}, errStopping.message: {endless, time.Millisecond}} {
		s := start(t, setup{options: engine.Options{Context: endless}, timing: timing{grace: c.grace}})
		resp, err := s.open(t.Context(), "POST", completionRoute, completion("hi").with(streamed).with(fields{"max_tokens": c.tokens}))
		testkit.Check(t, err)
		go func() { _ = s.stop() }() // the cleanup checks its error
		if _, err := readReply(resp); fmt.Sprint(err) != want {
			t.Errorf("with a grace of %v: got %v, want %s", c.grace, err, want)
		}
	}
}
