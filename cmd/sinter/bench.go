package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/sinter/sinter/internal/model"
	"github.com/sinter/sinter/internal/runner"
	"github.com/sinter/sinter/runtime/state"
)

type benchCmd struct {
	Model  string `arg:"" help:"A GGUF file, a safetensors folder, a catalog name, or owner/name[:QUANT] on Hugging Face."`
	JSON   bool   `name:"json" help:"Print JSON."`
	Prompt int    `default:"512" help:"Tokens in each prompt; 0 skips the phase."`
	Gen    int    `default:"64" help:"Tokens to generate; 0 skips the phase."`
	Depth  int    `default:"0" help:"Tokens that each sequence holds beforehand."`
	Seqs   int    `default:"1" help:"Sequences at once. Rates are summed over them."`
	Runs   int    `default:"3" help:"Runs to take the median of."`

	stepFlags `embed:"" group:"machine"`
}

type benchResult struct {
	PromptTPS float64 `json:"prompt_tps"`
	GenTPS    float64 `json:"gen_tps"`
	PeakRSS   int64   `json:"peak_rss_bytes"`
	Kernels   string  `json:"kernels"`
	Threads   int     `json:"threads"`
	CPU       string  `json:"cpu"`
}

func (c *benchCmd) Run() error {
	const most = 1 << 24
	if min(c.Prompt, c.Gen, c.Depth) < 0 || max(c.Prompt, c.Gen, c.Depth) > most || c.Runs < 1 || c.Seqs < 1 || c.Seqs > runner.DefaultStepTokens {
		return model.Usagef("--prompt, --gen and --depth must be from 0 to %d, --runs at least 1, and --seqs from 1 to %d", most, runner.DefaultStepTokens)
	}
	return c.load(c.Model, func(config *runner.Config) { config.Sequences, config.Cache = c.Seqs, math.MaxInt }, func(r *runner.Runner) error {
		if length := c.Depth + max(c.Prompt, c.Gen); length > r.Context {
			return model.Usagef("%d tokens do not fit in the context of %d; use fewer, or raise --ctx", length, r.Context)
		}
		result, err := c.measure(r)
		if err != nil {
			return err
		}
		if c.JSON {
			return printJSON(result)
		}
		return printTable([][2]string{
			{"prompt", perSecond(result.PromptTPS)},
			{"generation", perSecond(result.GenTPS)},
			{"peak memory", size(result.PeakRSS).String()},
			{"machine", fmt.Sprintf("%s, %s kernels, %d threads", result.CPU, result.Kernels, result.Threads)},
		})
	})
}

// perSecond is empty for a phase that was skipped.
func perSecond(rate float64) string {
	if rate == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f tokens a second", rate)
}

// measure feeds random tokens, so neither sampling nor an early end is part of a rate.
func (c *benchCmd) measure(r *runner.Runner) (benchResult, error) {
	ctx, random := context.Background(), rand.New(rand.NewPCG(0, 0))
	tokens := make([]int32, c.Depth+max(c.Prompt, c.Gen)+c.Seqs)
	for i := range tokens {
		tokens[i] = random.Int32N(int32(r.Vocab))
	}
	held, fresh := tokens[:c.Depth], tokens[c.Depth:]
	// Each sequence is a tenant of its own, so that they share no pages, and goes back to its depth through the cache.
	sequences := make([]*state.Sequence, c.Seqs)
	rewind := func() (err error) {
		for i, s := range sequences {
			if s != nil {
				s.Release()
			}
			if s, err = r.Pool.Resume(strconv.Itoa(i), held, c.Depth+1); s == nil {
				return cmp.Or(err, runner.ErrNoRoom)
			}
			sequences[i] = s
			if _, err := r.Feed(ctx, s, held[len(s.Tokens()):], nil); err != nil {
				return err
			}
			if err := s.Save(); err != nil {
				return err
			}
		}
		return nil
	}

	// rate first runs a phase briefly and untimed, as llama-bench does, so that memory is mapped.
	rate := func(n, warmUp int, phase func(n int) error) (float64, error) {
		var rates []float64
		for _, count := range append([]int{min(n, warmUp)}, slices.Repeat([]int{n}, c.Runs)...) {
			if err := rewind(); err != nil {
				return 0, err
			}
			start := time.Now()
			if err := phase(count); err != nil || n == 0 {
				return 0, err
			}
			rates = append(rates, float64(count*c.Seqs)/time.Since(start).Seconds())
		}
		rates = slices.Sorted(slices.Values(rates[1:]))
		return (rates[(c.Runs-1)/2] + rates[c.Runs/2]) / 2, nil
	}
	result := benchResult{Kernels: r.Kernels, Threads: r.Threads, CPU: cpuid.CPU.BrandName}
	var err error
	result.PromptTPS, err = rate(c.Prompt, r.StepTokens, func(n int) (err error) {
		for i := 0; i < c.Seqs && err == nil; i++ {
			_, err = r.Feed(ctx, sequences[i], fresh[:n], nil)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	result.GenTPS, err = rate(c.Gen, 1, func(n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = r.Decode(sequences, fresh[i:])
		}
		return err
	})
	result.PeakRSS = peakRSS()
	return result, err
}
