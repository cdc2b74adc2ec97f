package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sinter/sinter/runtime/engine"
)

func Example() {
	ctx := context.Background()

	// This file has random weights. A repository works too: "HuggingFaceTB/SmolLM2-135M-Instruct".
	model, err := engine.Open(ctx, "tiny.gguf", engine.Options{})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := model.Generate(ctx, engine.Request{
		Messages:  []engine.Message{{Role: "user", Content: "Why is the sky blue?"}},
		Sampling:  model.DefaultSampling(),
		MaxTokens: 8,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d tokens in, %d out, stopped by %s\n", reply.PromptTokens, len(reply.IDs), reply.Stop) // the words are in reply.Text

	if err := model.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 35 tokens in, 8 out, stopped by length
}
