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
	source      *model.Model // stays open, as a backend may read weights when it needs them
	tokenizer   *tokenizer.Tokenizer
	template    func() (*chat.Template, error)
	defaults    Sampling
	checkpoints bool // its state cannot be cut at any token

	busy     chan struct{} // holds a value during a request
	runner   *runner.Runner
	sequence *state.Sequence
	sampler  *sample.Sampler
}

// ErrClosed is returned by a model after Close.
var ErrClosed = errors.New("the model is closed")

// Open loads a GGUF file, a folder of safetensors, or a Hugging Face repository, which it downloads
// unless it is cached. The context governs the download and the load.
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
	m := &Model{source: source, busy: make(chan struct{}, 1)}
	if m.defaults, err = defaultSampling(source, o.Log); err == nil {
		err = m.load(ctx, config)
	}
	if err != nil {
		return nil, cmp.Or(err, m.Close())
	}
	m.template, m.checkpoints = sync.OnceValues(m.parseTemplate), m.runner.Pool.NeedsCheckpoints()
	m.sequence, m.sampler = m.runner.Pool.NewSequence(), sample.New(m.runner.Vocab)
	return m, nil
}

// load reads the weights and the tokenizer side by side.
func (m *Model) load(ctx context.Context, config runner.Config) error {
	if _, err := m.source.Header(); err != nil { // opens the files
		return err
	}
	// Closing them fails the reads in progress, so a long load ends as soon as its context does.
	stop := context.AfterFunc(ctx, func() { _ = m.source.Close() })
	var loadErr, tokenizerErr error
	var loading sync.WaitGroup
	loading.Go(func() { m.tokenizer, tokenizerErr = m.source.Tokenizer() })
	m.runner, loadErr = runner.Load(m.source, config)
	loading.Wait()
	stop()
	return cmp.Or(ctx.Err(), loadErr, tokenizerErr)
}

func defaultSampling(source *model.Model, log func(string)) (Sampling, error) {
	given, err := source.Sampling()
	if err != nil {
		return Sampling{}, err
	}
	settings := samplingFrom(given)
	if err := sample.Params(settings).Validate(); err != nil {
		if settings = samplingFrom(nil); log != nil {
			log(fmt.Sprintf("%s: its own sampling settings are ignored, because %v", source.Name, err))
		}
	}
	return settings, nil
}

func samplingFrom(given map[string]float64) Sampling {
	setting := func(name string, otherwise float64) float64 {
		if x, ok := given[name]; ok {
			return x
		}
		return otherwise
	}
	return Sampling{
		Temperature: setting("temperature", 0.6), TopK: int(min(setting("top_k", 40), 1<<30)), TopP: setting("top_p", 0.95),
		MinP: setting("min_p", 0.05), RepeatPenalty: setting("repetition_penalty", 0),
	}
}

// DefaultSampling returns the publisher's settings, with sinter's where there are none. Its seed is zero.
func (m *Model) DefaultSampling() Sampling { return m.defaults }

// Close waits for a request in progress, and frees the model's memory, threads and files.
// It may be called again.
func (m *Model) Close() error {
	m.busy <- struct{}{}
	defer func() { <-m.busy }()
	var err error
	if m.runner != nil {
		err, m.runner = m.runner.Close(), nil
	}
	return cmp.Or(err, m.source.Close())
}
