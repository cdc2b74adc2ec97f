package engine

import (
	"context"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/sinter/sinter/frontends/gguf"
	"github.com/sinter/sinter/internal/atomicfile"
	"github.com/sinter/sinter/internal/model"
	"github.com/sinter/sinter/internal/testkit"
)

// tiny is the model that the example opens, and every test that does not care which it has.
const tiny = "tiny.gguf"

// TestMain runs the tests in a folder that holds tiny.
func TestMain(m *testing.M) {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "engine")
	must(err)
	home, err := os.Getwd()
	must(err)
	library, err := model.Library("")
	must(err)
	shape, err := model.Open(context.Background(), "shape:llama-tiny:Q8_0", library, nil)
	must(err)
	must(os.Chdir(dir))
	must(atomicfile.Write(tiny, func(w io.Writer) error { return shape.Synth(w, 0) }))
	m.Run()
	must(os.Chdir(home))
	must(os.RemoveAll(dir))
}

func open(t *testing.T, path string, o Options) *Model {
	t.Helper()
	o.Threads = 1
	m, err := Open(t.Context(), path, o)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, m.Close()) })
	return m
}

// tinyContent returns what it takes to write tiny again.
func tinyContent(t *testing.T) (map[string]any, []gguf.Entry) {
	t.Helper()
	library := testkit.Library(t, "")
	header, err := testkit.Open(t, library, tiny).Header()
	testkit.Check(t, err)
	var entries []gguf.Entry
	for _, tensor := range header.Tensors {
		data := tensor.Data.(*io.SectionReader)
		entries = append(entries, gguf.Entry{
			Name: tensor.Name, Shape: tensor.Shape, Type: library.Format(tensor.Format).GGUF, Size: data.Size(),
			Write: func(w io.Writer) error {
				_, err := io.Copy(w, data)
				return err
			},
		})
	}
	return header.Meta, entries
}

// tinyWith copies tiny with some of its metadata replaced.
func tinyWith(t *testing.T, change map[string]any) string {
	t.Helper()
	meta, entries := tinyContent(t)
	maps.Copy(meta, change)
	path := filepath.Join(t.TempDir(), "changed.gguf")
	testkit.Check(t, atomicfile.Write(path, func(w io.Writer) error { return gguf.Write(w, meta, entries) }))
	return path
}

func generate(t *testing.T, m *Model, req Request) Reply {
	t.Helper()
	reply, err := m.Generate(t.Context(), req)
	testkit.Check(t, err)
	return reply
}

func ask(messages ...Message) Request {
	return Request{Messages: messages, MaxTokens: 16, Sampling: Sampling{Temperature: 1, Seed: 1}}
}

func user(text string) Message { return Message{Role: "user", Content: text} }
