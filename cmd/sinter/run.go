package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/sinter/sinter/internal/model"
	"github.com/sinter/sinter/runtime/engine"
	"github.com/sinter/sinter/runtime/sample"
)

const maxInputBytes = 64 << 20

type runCmd struct {
	Model  string  `arg:"" help:"A GGUF file, a safetensors folder, a catalog name, or owner/name[:QUANT] on Hugging Face."`
	Prompt *string `arg:"" optional:"" help:"What to answer; - reads standard input. Without it, chat."`

	Raw       bool   `help:"Skip the chat template, and continue the text."`
	System    string `placeholder:"TEXT" help:"A system message."`
	MaxTokens *int   `placeholder:"N" help:"The most tokens in a reply (default: as many as fit)."`
	Verbose   bool   `short:"v" help:"Report the seed, token counts and speed of each reply."`

	Temp             *float64 `placeholder:"T" group:"sampling" help:"Temperature; 0 takes the likeliest token."`
	Seed             *int64   `placeholder:"S" group:"sampling" help:"The same seed gives the same reply (default, or -1: a fresh one)."`
	TopK             *int     `placeholder:"K" group:"sampling" help:"Keep the K likeliest tokens; 0 keeps all."`
	TopP             *float64 `placeholder:"P" group:"sampling" help:"Keep the likeliest tokens that make up this share."`
	MinP             *float64 `placeholder:"P" group:"sampling" help:"Drop tokens less likely than P times the likeliest."`
	RepeatPenalty    *float64 `placeholder:"X" group:"sampling" help:"Divide the logit of a token that has occurred by X."`
	PresencePenalty  *float64 `placeholder:"X" group:"sampling" help:"Subtract X from the logit of a token that has occurred."`
	FrequencyPenalty *float64 `placeholder:"X" group:"sampling" help:"Subtract X for each time that it has occurred."`
	PenaltyWindow    *int     `placeholder:"N" group:"sampling" help:"Tokens that penalties look back over; 0 for all."`

	runFlags `embed:"" group:"machine"`
}

func override[T any](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}

func (c *runCmd) sampling(s engine.Sampling) engine.Sampling {
	override(&s.Temperature, c.Temp)
	override(&s.TopK, c.TopK)
	override(&s.TopP, c.TopP)
	override(&s.MinP, c.MinP)
	override(&s.RepeatPenalty, c.RepeatPenalty)
	override(&s.PresencePenalty, c.PresencePenalty)
	override(&s.FrequencyPenalty, c.FrequencyPenalty)
	override(&s.PenaltyWindow, c.PenaltyWindow)
	if s.Seed = uint64(rand.Uint32()); c.Seed != nil && *c.Seed != -1 {
		s.Seed = uint64(*c.Seed)
	}
	return s
}

func (c *runCmd) Run() error {
	config, err := c.config()
	if err != nil {
		return err
	}
	if err := sample.Params(c.sampling(engine.Sampling{})).Validate(); err != nil {
		return &model.UsageError{Err: err}
	}
	if c.MaxTokens != nil && *c.MaxTokens < 1 {
		return model.Usagef("--max-tokens must be at least 1; leave it out for as many as fit")
	}
	if c.Raw && c.System != "" {
		return model.Usagef("--system needs the chat template, which --raw skips; put the text in the prompt")
	}
	if c.Prompt != nil && *c.Prompt == "-" {
		text, err := model.ReadAll(os.Stdin, "standard input", maxInputBytes)
		if err != nil {
			return err
		}
		*c.Prompt = string(text)
	}

	ctx, stop := interruptible()
	progress := newProgress()
	m, err := engine.Open(ctx, c.Model, engine.Options{
		Backend: config.Backend, ISA: config.ISA, Threads: config.Threads, Context: config.Context, Memory: config.Memory,
		Disable: config.Disable, ArchFile: c.ArchFile, Log: progress.notice, Progress: progress.update,
	})
	progress.finish()
	if stop(); err != nil {
		return err
	}
	talk := &conversation{runCmd: c, model: m, settings: c.sampling(m.DefaultSampling())}
	if !c.Raw {
		err = m.CheckChat() // before the user types anything
	}
	switch {
	case err != nil:
	case c.Prompt == nil:
		err = talk.chat()
	default:
		err = talk.answer(*c.Prompt)
	}
	return cmp.Or(err, m.Close())
}

// conversation is what has been said so far. A raw one is a single text that each turn continues.
type conversation struct {
	*runCmd
	model    *engine.Model
	settings engine.Sampling
	messages []engine.Message
	text     string
}

// answer streams one reply. A turn that fails is forgotten; one that is interrupted keeps its text so far.
func (c *conversation) answer(prompt string) error {
	req := engine.Request{Sampling: c.settings, Stream: func(text string) error {
		_, err := os.Stdout.WriteString(text)
		return err
	}}
	override(&req.MaxTokens, c.MaxTokens)
	if c.Raw {
		req.Prompt = c.text + prompt
	} else {
		if req.Messages = c.messages; req.Messages == nil && c.System != "" {
			req.Messages = []engine.Message{{Role: "system", Content: c.System}}
		}
		req.Messages = append(req.Messages, engine.Message{Role: "user", Content: prompt})
	}

	ctx, stop := interruptible()
	defer stop()
	reply, err := c.model.Generate(ctx, req)
	if err != nil && reply.Text == "" {
		return err
	}
	if _, failure := fmt.Println(); err == nil {
		err = failure
	}
	c.text, c.messages = req.Prompt+reply.Text+"\n", append(req.Messages, engine.Message{Role: "assistant", Content: reply.Text})
	if reply.Stop == engine.StopContext {
		logf("the reply was cut off at the end of the context, %d tokens", reply.PromptTokens+reply.Tokens)
	}
	if c.Verbose {
		logf("seed %d; prompt %d tokens, %d cached, in %.2f s; reply %d tokens, %.1f a second", c.settings.Seed,
			reply.PromptTokens, reply.CachedTokens, reply.PromptTime.Seconds(), reply.Tokens, float64(reply.Tokens)/reply.ReplyTime.Seconds())
	}
	return err
}
