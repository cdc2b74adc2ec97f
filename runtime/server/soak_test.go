package server

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinter/sinter/runtime/engine"
)

var soakRequests = flag.Int("soak", 320, "requests in TestSoak; the full size is 5000")

// TestSoak mixes good, bad and abandoned requests, and holds each good one to the reply that it gets alone.
func TestSoak(t *testing.T) {
	const clients, rounds = 64, 5
	s := start(t, setup{shape: "qwen35-tiny", options: engine.Options{Parallel: 8, Cache: 16 << 20, Draft: "ngram"}})
	good, bad := make([]fields, 24), slices.Collect(maps.Values(badFields()))
	alone := make([]result, len(good))
	for i := range good {
		text := strings.Repeat(fmt.Sprint(i%3), 70*(i%3)) + fmt.Sprint(i)
		good[i] = []fields{chat(says("user", text)).with(chatLogprobs), completion(text)}[i%2].with(
			fields{"seed": i, "max_tokens": 1 + i, "stop": "e", "frequency_penalty": -(i % 3)})
		alone[i] = s.ask(good[i])
	}
	one := func() error {
		i := rand.N(len(good))
		request := good[i].with([]fields{{}, streamed, {"priority": "background"}, {"draft": false}}[rand.N(4)])
		switch rand.N(5) {
		case 0:
			request = bad[rand.N(len(bad))]
			resp, err := s.open(t.Context(), "POST", routeOf(request), request)
			if err != nil {
				return err
			}
			if _, err := readReply(resp); resp.StatusCode != 400 {
				return fmt.Errorf("%v got %d: %v", request, resp.StatusCode, err)
			}
			return nil
		case 1:
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			resp, err := s.open(ctx, "POST", routeOf(request), request.with(streamed).with(fields{"max_tokens": 900, "stop": nil}))
			if err != nil {
				return err
			}
			if resp.StatusCode != 200 {
				return fmt.Errorf("%v got %d", request, resp.StatusCode)
			}
			_, err = io.CopyN(io.Discard, resp.Body, rand.N[int64](3)*300) // while it waits, or a few tokens in
			return err
		}
		got, err := s.try(t.Context(), request)
		same(t, "in the crowd", got, alone[i])
		return err
	}

	var heaps []uint64
	for round := range rounds {
		var crowd sync.WaitGroup
		for client := range clients {
			crowd.Go(func() {
				for n := client; n < *soakRequests/rounds && !t.Failed(); n += clients {
					if err := one(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		crowd.Wait()
		s.await(func(stats engine.Stats) bool { return idle(stats) && s.server.bodyBytes.Load() == 0 })
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		heaps = append(heaps, memory.HeapAlloc)
		t.Logf("round %d: heap %d KiB, %d goroutines, %+v", round, memory.HeapAlloc>>10, runtime.NumGoroutine(), s.model.Stats())
	}
	if grown := int64(heaps[rounds-1]) - int64(heaps[0]); grown > 4<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}
