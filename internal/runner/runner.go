// Package runner joins the compiler to the runtime: it takes an open model through the passes to a
// loaded program, and feeds sequences to that. Only one goroutine may use a Runner at a time.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/sinter/sinter/codegen"
	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/gen/cpukernels"
	"github.com/sinter/sinter/internal/model"
	"github.com/sinter/sinter/ir"
	"github.com/sinter/sinter/ir/program"
	"github.com/sinter/sinter/passes"
	"github.com/sinter/sinter/runtime/cpu"
	"github.com/sinter/sinter/runtime/device"
	"github.com/sinter/sinter/runtime/state"
)

const (
	// DefaultStepTokens is large enough that reading the weights is a small part of a step, and small
	// enough that its activations stay in the cache.
	DefaultStepTokens = 256
	// MaxStepTokens bounds a step.
	MaxStepTokens = 8192

	maxThreads     = 1024
	defaultContext = 4096     // for a model that does not state its own
	overheadBytes  = 64 << 20 // the program itself, a tokenizer and buffers
)

// Config says how to run a model. Its zero value picks defaults.
type Config struct {
	Backend    string
	ISA        string
	Threads    int
	Context    int
	Memory     int64
	Disable    []string
	StepTokens int
	Sequences  int  // that run at once
	AllLogits  bool // a step is asked for every token's logits, and not one row a sequence
	Log        func(message string)
}

// Runner is a loaded model.
type Runner struct {
	device.Executable
	Pool       *state.Pool
	Graph      *dsl.Model // after the passes
	Kernels    string
	Threads    int
	Context    int
	Vocab      int
	StepTokens int

	batch device.Batch
}

// Backends lists what Config.Backend takes besides auto.
var Backends = []string{"cpu", "exact", "reference"}

// isaRanks orders instruction sets by width. A cap admits those of its rank and below.
var isaRanks = map[string]int{"go": 0, "neon": 1, "avx2": 2, "avx512": 3}

// Check refuses a configuration that no model could run with. It is quick, and so comes before a download.
func (c Config) Check() error {
	if c.Backend != "" && c.Backend != "auto" && !slices.Contains(Backends, c.Backend) {
		return model.Usagef("this version has no backend %q; choose from auto, %s", c.Backend, strings.Join(Backends, ", "))
	}
	if _, ok := isaRanks[c.ISA]; !ok && c.ISA != "" {
		return model.Usagef("there is no instruction set %q; choose avx512, avx2, neon or go", c.ISA)
	}
	if c.Threads < 0 || c.Threads > maxThreads {
		return model.Usagef("--threads must be from 1 to %d", maxThreads)
	}
	if c.Context < 0 || c.Context > ir.MaxElements || c.Memory < 0 {
		return model.Usagef("--ctx must be from 1 to %d, and --memory positive", ir.MaxElements)
	}
	if _, err := passes.Select(c.Disable); err != nil {
		return &model.UsageError{Err: err}
	}
	return nil
}

func (c Config) stepTokens() int { return cmp.Or(c.StepTokens, DefaultStepTokens) }

// longest bounds a sequence. Rings are sized for it, so the context may be lowered from it but never raised.
func (c Config) longest(trained int) int { return cmp.Or(c.Context, trained, defaultContext) }

// DefaultThreads is the number of cores that the process may use.
func DefaultThreads() int { return defaultThreads }

// Read before a command adds a spare processor for goroutines that are not workers.
var defaultThreads = runtime.GOMAXPROCS(0)

// Compile runs the passes on a lowered model and makes its table.
func Compile(m *model.Model, lowered *dsl.Model, c Config) (*codegen.Compiled, error) {
	list, err := passes.Select(c.Disable)
	if err == nil {
		err = passes.Apply(lowered.Program, list)
	}
	if err != nil {
		return nil, err
	}
	return codegen.Compile(lowered.Program, lowered.Bind, codegen.Target{
		StepTokens: c.stepTokens(), Context: c.longest(lowered.Context),
		History: m.Library.Format(program.HistoryFormat),
		Has:     func(name string) bool { return cpukernels.Go.Kernels[name] != nil },
	}), nil
}

// Load compiles a model and loads its weights. Whatever is wrong with the header is found first.
func Load(m *model.Model, c Config) (*Runner, error) {
	if err := cmp.Or(c.Check(), m.NeedsWeights()); err != nil {
		return nil, err
	}
	if c.Log == nil {
		c.Log = func(string) {}
	}
	lowered, err := m.LowerFor(c.Context)
	if err != nil {
		return nil, err
	}
	compiled, err := Compile(m, lowered, c)
	if err != nil {
		return nil, err
	}
	footprint := cpu.Measure(&compiled.Table, compiled)
	r := &Runner{Graph: lowered, Threads: cmp.Or(c.Threads, defaultThreads), Vocab: compiled.Vocab, StepTokens: compiled.StepTokens}
	if r.Context, err = fitContext(c, lowered.Context, compiled.MaxPositions, footprint); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Name, err)
	}

	if c.Backend == "reference" {
		if lowered, err = m.LowerFor(c.Context); err != nil {
			return nil, err
		}
		r.Executable, r.Kernels, r.Threads = &reference{model: lowered, sequences: map[int]*evaluated{}}, "reference", 1
		r.Pool = state.NewPool(r.Executable, ir.Segment, false)
		return r, nil
	}
	set, err := cpu.Choose(&compiled.Table, allowedSets(c), c.Log)
	if err != nil {
		return nil, err
	}
	if compiled.Unfused > 0 {
		c.Log(fmt.Sprintf("%d of this model's fused loops have no generated kernel, and run op by op with the same results", compiled.Unfused))
	}
	if r.Executable, err = cpu.Load(&compiled.Table, compiled, set, r.Threads); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Name, err)
	}
	r.Kernels, r.Pool = set.Name, state.NewPool(r.Executable, ir.Segment, footprint.Slot > 0)
	return r, nil
}

func allowedSets(c Config) []*cpukernels.Set {
	limit := cmp.Or(c.ISA, "avx512")
	if c.Backend == "exact" {
		limit = "go"
	}
	return slices.DeleteFunc(cpu.Sets(), func(s *cpukernels.Set) bool { return isaRanks[s.Name] > isaRanks[limit] })
}

// fitContext honours a length that the user named or refuses it. Only the default is lowered to fit.
func fitContext(c Config, trained, most int, f cpu.Footprint) (int, error) {
	length := c.longest(trained)
	if most > 0 && c.Context > most {
		return 0, model.Usagef("it has only %d positions; use --ctx %d or less", most, most)
	} else if most > 0 {
		length = min(length, most)
	}
	if c.Context > trained && trained > 0 {
		c.Log(fmt.Sprintf("--ctx %d is more than the %d tokens that the model was trained for", c.Context, trained))
	}
	if c.Memory == 0 {
		return length, nil
	}
	sequences := max(c.Sequences, 1)
	asked := sequences
	if c.AllLogits {
		asked = c.stepTokens()
	}
	fixed := overheadBytes + f.Weights + f.Step + asked*f.Asked + (sequences+state.Checkpoints)*f.Slot
	pages := (int(c.Memory) - fixed) / max(sequences*f.Page, 1)
	switch fits := min(pages, ir.MaxElements) * ir.Segment; {
	case pages < 1:
		return 0, fmt.Errorf("it needs at least %d MiB; raise --memory or use a smaller model", (fixed+sequences*f.Page)>>20+1)
	case fits < length && c.Context > 0:
		return 0, fmt.Errorf("only %d tokens fit in --memory; raise it or use --ctx %d", fits, fits)
	case fits < length:
		c.Log(fmt.Sprintf("the context is lowered from %d to %d tokens to fit in --memory", length, fits))
		return fits, nil
	}
	return length, nil
}

// Admit refuses tokens that a sequence cannot take.
func (r *Runner) Admit(s *state.Sequence, tokens []int32) error {
	if total := len(s.Tokens()) + len(tokens); total > r.Context {
		return fmt.Errorf("%d tokens do not fit in the context of %d; use fewer, or raise --ctx", total, r.Context)
	}
	if i := slices.IndexFunc(tokens, func(id int32) bool { return id < 0 || int(id) >= r.Vocab }); i >= 0 {
		return fmt.Errorf("the token %d is not in the model's vocabulary; ids run from 0 to %d", tokens[i], r.Vocab-1)
	}
	return nil
}

// Feed gives a sequence tokens, a step at a time. With each nil it returns the last token's logits,
// which are valid until the next step; otherwise it calls each with every token's.
func (r *Runner) Feed(ctx context.Context, s *state.Sequence, tokens []int32, each func(logits []float32) error) ([]float32, error) {
	if err := r.Admit(s, tokens); err != nil || len(tokens) == 0 {
		return nil, err
	}
	for len(tokens) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		b, n := r.emptyBatch(), min(len(tokens), r.StepTokens)
		s.Extend(b, tokens[:n])
		for i := range n {
			if each != nil || i == len(tokens)-1 {
				b.Asked = append(b.Asked, i)
			}
		}
		if err := r.Run(b); err != nil {
			s.Reset()
			return nil, err
		}
		for i := 0; each != nil && i < n; i++ {
			if err := each(r.Logits(i)); err != nil {
				return nil, err
			}
		}
		tokens = tokens[n:]
	}
	return r.Logits(len(r.batch.Asked) - 1), nil
}

// Decode gives each sequence one token in one step. Logits(i) then has those of sequence i.
func (r *Runner) Decode(sequences []*state.Sequence, tokens []int32) error {
	for i, s := range sequences {
		if err := r.Admit(s, tokens[i:i+1]); err != nil {
			return err
		}
	}
	b := r.emptyBatch()
	for i, s := range sequences {
		s.Extend(b, tokens[i:i+1])
		b.Asked = append(b.Asked, i)
	}
	return r.Run(b)
}

func (r *Runner) emptyBatch() *device.Batch {
	b := &r.batch
	b.Tokens, b.Sequences, b.Asked = b.Tokens[:0], b.Sequences[:0], b.Asked[:0]
	return b
}
