// Package runner joins the compiler to the runtime: it takes an open model through the passes to a
// loaded program, and feeds sequences to that. Only one goroutine may use a Runner at a time.
package runner

import (
	"cmp"
	"errors"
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
	defaultContext = 4096 // for a model that does not state its own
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
	Sequences  int          // that run at once
	AllLogits  bool         // a step is asked for every token's logits, and not one row a sequence
	Drafts     int          // rows that a sequence may add to those
	Cache      int64        // bytes that the prefix cache may keep
	Spills     bool         // what the cache lets go of is copied, to be written to disk
	Drafter    *model.Model // another file that drafts for it, which must stay open as long
	Head       Head         // without a Drafter
	Log        func(message string)
}

// Runner is a loaded model.
type Runner struct {
	device.Executable
	Pool       *state.Pool
	State      device.Memory   // the model's, and the drafter's with it
	Drafter    *device.Drafter // nil if it has none
	Graph      *dsl.Model      // after the passes
	Kernels    string
	Threads    int
	Context    int
	Vocab      int
	StepTokens int

	SpillBuffer int // bytes that Config.Memory leaves for the spill; 0 if it is not limited

	batch device.Batch
	parts []part // the model, and its drafter
}

// Backends lists what Config.Backend takes besides auto.
var Backends = []string{"cpu", "exact", "reference"}

// ErrReferenceDrafts refuses a drafter on the reference backend.
var ErrReferenceDrafts = model.Usagef("the reference backend cannot run a drafter; use --draft ngram or --backend cpu")

// isaRanks orders instruction sets by width. A cap admits those of its rank and below.
var isaRanks = map[string]int{"go": 0, "neon": 1, "avx2": 2, "avx512": 3}

// Check refuses a configuration that no model could run with. It is quick, and so comes before a download.
func (c Config) Check() error {
	if c.Backend != "" && c.Backend != "auto" && !slices.Contains(Backends, c.Backend) {
		return model.Usagef("this version has no backend %q; choose from auto, %s", c.Backend, strings.Join(Backends, ", "))
	}
	if c.Backend == "reference" && (c.Drafter != nil || c.Head == NeedHead) {
		return ErrReferenceDrafts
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
	r := &Runner{Graph: lowered, Threads: cmp.Or(c.Threads, defaultThreads), Vocab: compiled.Vocab, StepTokens: compiled.StepTokens}
	r.parts = []part{{m, lowered, compiled}}
	if c.Drafter != nil || c.Head == NeedHead {
		if err := r.addDrafter(c); err != nil {
			return nil, err
		}
	} else if c.Head == TryHead && c.Backend != "reference" {
		r.tryHead(c)
	}
	var limits state.Limits
	if r.Context, limits, err = r.fit(c); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Name, err)
	}

	if c.Backend == "reference" {
		if lowered, err = m.LowerFor(c.Context); err != nil {
			return nil, err
		}
		r.Executable, r.Kernels, r.Threads = newReference(lowered), "reference", 1
		r.State = r.Executable
	} else if err := r.loadOnCPU(c); err != nil {
		return nil, err
	}
	r.SpillBuffer = c.spillBuffer(r.State.Size(device.Page) + r.State.Size(device.Slot))
	r.Pool = state.NewPool(r.State, ir.Segment, limits)
	return r, nil
}

func (r *Runner) loadOnCPU(c Config) error {
	p := r.parts[0]
	set, err := p.kernels(c)
	if err != nil {
		return err
	}
	loaded, err := cpu.Load(&p.compiled.Table, p.compiled, set, r.Threads)
	if err != nil {
		return fmt.Errorf("%s: %w", p.source.Name, err)
	}
	if r.Executable, r.State, r.Kernels = loaded, loaded, set.Name; len(r.parts) == 1 {
		return nil
	}
	if err := r.loadDrafter(loaded, c); err != nil {
		return errors.Join(err, r.Close())
	}
	return nil
}

func (p part) kernels(c Config) (*cpukernels.Set, error) {
	if p.compiled.Unfused > 0 {
		c.Log(fmt.Sprintf("%d of this model's fused loops have no generated kernel, and run op by op with the same results", p.compiled.Unfused))
	}
	return cpu.Choose(&p.compiled.Table, allowedSets(c), c.Log)
}

// Close frees the model and its drafter.
func (r *Runner) Close() (err error) {
	if r.Drafter != nil {
		err = r.Drafter.Close()
	}
	return errors.Join(err, r.Executable.Close())
}

func allowedSets(c Config) []*cpukernels.Set {
	limit := cmp.Or(c.ISA, "avx512")
	if c.Backend == "exact" {
		limit = "go"
	}
	return slices.DeleteFunc(cpu.Sets(), func(s *cpukernels.Set) bool { return isaRanks[s.Name] > isaRanks[limit] })
}
