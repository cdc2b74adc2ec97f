// Package engine is sinter's Go API: open a model, generate text, close it.
//
// A reply depends on the model and the request alone. Threads, instruction sets, and what earlier
// requests left in the model's state change how fast it comes, and never a token.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sinter/sinter/frontends/chat"
	"github.com/sinter/sinter/frontends/tokenizer"
	"github.com/sinter/sinter/internal/model"
	"github.com/sinter/sinter/internal/runner"
	"github.com/sinter/sinter/runtime/sample"
	"github.com/sinter/sinter/runtime/state"
)

// Options says how to run a model. The zero value picks defaults.
type Options struct {
	Backend  string   // "auto", "cpu", "exact" or "reference"
	ISA      string   // caps the CPU's kernels: "avx512", "avx2", "neon" or "go"
	Threads  int      // by default, the cores that the process may use
	Context  int      // tokens in a prompt and its reply together; by default, the model's own limit
	Memory   int64    // the most bytes to use; 0 for no limit
	Disable  []string // passes to skip, or "all"
	ArchFile string   // a definition of the caller's own

	// Log gets notices, such as a default that was lowered.
	Log func(message string)
	// Progress follows a download. It is called for several files at once.
	Progress func(file string, done, total int64)
}

// Model is a loaded model. It is safe for concurrent use, and answers one request at a time.
type Model struct {
	name      string
	tokenizer *tokenizer.Tokenizer
	template  func() (*chat.Template, error)
	defaults  Sampling

	busy     chan struct{} // holds a value during a request
	runner   *runner.Runner
	sequence *state.Sequence
	sampler  *sample.Sampler
}

// ErrClosed is returned by a model after Close.
var ErrClosed = errors.New("the model is closed")

// Open loads a GGUF file, a folder of safetensors, or a Hugging Face repository, which it downloads
// unless it is cached. The context governs the download.
func Open(ctx context.Context, name string, o Options) (*Model, error) {
	config := runner.Config{
		Backend: o.Backend, ISA: o.ISA, Threads: o.Threads, Context: o.Context, Memory: o.Memory, Disable: o.Disable, Log: o.Log,
	}
	library, err := model.Library(o.ArchFile)
	if err := cmp.Or(config.Check(), err); err != nil {
		return nil, err
	}
	source, err := model.Open(ctx, name, library, o.Progress)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }() // it was only read

	m := &Model{name: name, busy: make(chan struct{}, 1)}
	if m.defaults, err = defaultSampling(source); err != nil {
		return nil, err
	}
	var tokenizerErr error
	var loading sync.WaitGroup
	loading.Go(func() { m.tokenizer, tokenizerErr = source.Tokenizer() })
	m.runner, err = runner.Load(source, config)
	if loading.Wait(); err != nil {
		return nil, err
	}
	if tokenizerErr != nil {
		return nil, errors.Join(tokenizerErr, m.runner.Close())
	}
	m.template = sync.OnceValues(m.parseTemplate)
	m.sequence, m.sampler = m.runner.Pool.NewSequence(), sample.New(m.runner.Vocab)
	return m, nil
}

func (m *Model) parseTemplate() (*chat.Template, error) {
	source, _ := m.tokenizer.Template()
	if source == "" {
		return nil, fmt.Errorf("%s has no chat template; continue plain text with --raw", m.name)
	}
	t, err := chat.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.name, err)
	}
	return t, nil
}

func defaultSampling(source *model.Model) (Sampling, error) {
	given, err := source.Sampling()
	setting := func(name string, otherwise float64) float64 {
		if x, ok := given[name]; ok {
			return x
		}
		return otherwise
	}
	return Sampling{
		Temperature: setting("temperature", 0.6), TopK: int(min(setting("top_k", 40), 1<<30)), TopP: setting("top_p", 0.95),
		MinP: setting("min_p", 0.05), RepeatPenalty: setting("repetition_penalty", 0),
	}, err
}

// DefaultSampling returns the publisher's settings, with sinter's where there are none. Its seed is zero.
func (m *Model) DefaultSampling() Sampling { return m.defaults }

// Close waits for a request in progress, and frees the model's memory and threads.
func (m *Model) Close() error {
	m.busy <- struct{}{}
	defer func() { <-m.busy }()
	if m.runner == nil {
		return nil
	}
	err := m.runner.Close()
	m.runner = nil
	return err
}
