// Sinter compiles and runs language models. `sinter --help` lists its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/sinter/sinter/internal/model"
)

type commands struct {
	Run      runCmd      `cmd:"" help:"Answer a prompt, or chat."`
	Pull     pullCmd     `cmd:"" help:"Download a model from Hugging Face, and print its path."`
	Inspect  inspectCmd  `cmd:"" help:"Describe a model from its header."`
	Env      envCmd      `cmd:"" help:"Describe this machine."`
	Bench    benchCmd    `cmd:"" help:"Measure tokens a second."`
	Logits   logitsCmd   `cmd:"" help:"Write the logits of every position."`
	Tokenize tokenizeCmd `cmd:"" help:"Turn standard input into token ids."`
	Template templateCmd `cmd:"" help:"Render a chat template with the JSON variables on standard input."`
	IR       irCmd       `cmd:"" name:"ir" help:"Print a model's IR, or what a pass does to it."`
	Synth    synthCmd    `cmd:"" help:"Write a model with random weights."`
}

const description = `A compiler and runtime for language models.

MODEL is a GGUF file, a folder of safetensors, a Hugging Face repository (owner/name[:QUANT]),
or, for ir, inspect and synth, a shape with no weights (shape:NAME:TYPE).`

func main() {
	parser := kong.Must(&commands{}, kong.Name("sinter"), kong.Description(description),
		kong.WithHyphenPrefixedParameters(true), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	call, err := parser.Parse(args)
	if err != nil {
		err = model.Usagef("%w; see `sinter --help`", err)
	} else {
		err = call.Run()
	}
	if err == nil {
		return
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	logf("%v", err)
	if _, wrongCall := errors.AsType[*model.UsageError](err); wrongCall {
		os.Exit(2)
	}
	os.Exit(1)
}

// logf writes a notice to standard error.
func logf(format string, args ...any) { fmt.Fprintf(os.Stderr, "sinter: "+format+"\n", args...) }

func notice(message string) { logf("%s", message) }

// interruptible returns a context that a signal cancels, for work that must end tidily.
// A second signal ends the process at once.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
