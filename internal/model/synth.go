package model

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/frontends/gguf"
	"github.com/sinter/sinter/frontends/tokenizer"
)

const smallestVocabulary = 270 // every byte, and a chat template's markers

// Synth writes a shape as a GGUF with random weights and a working tokenizer.
// The same shape and seed give the same bytes everywhere.
func (m *Model) Synth(w io.Writer, seed uint64) error {
	if m.Kind != Shape {
		return Usagef("synth takes shape:NAME:TYPE, where NAME is one of %s", strings.Join(m.Library.Shapes(), ", "))
	}
	shape, err := m.lowerShape()
	if err != nil {
		return err
	}
	vocab := shape.Program.Main.Yield[0].Axes.Size()
	if vocab < smallestVocabulary {
		return fmt.Errorf("%s has a vocabulary of %d; give it at least %d", m.Name, vocab, smallestVocabulary)
	}
	meta := tokenizer.Synthetic(vocab)
	maps.Copy(meta, shape.Meta)
	meta["general.name"] = "random weights"
	var weights []dsl.Info
	for _, program := range shape.Programs() {
		weights = append(weights, program.Weights...)
	}
	var entries []gguf.Entry
	written := map[string]bool{}
	for _, t := range weights {
		if written[t.Name] { // a head may read the model's tensors too
			continue
		}
		written[t.Name] = true
		entries = append(entries, gguf.Entry{
			Name: t.Name, Shape: t.Shape, Type: t.Format.GGUF, Size: int64(t.Format.Size(t.Rows * t.Cols)),
			Write: func(w io.Writer) error {
				return writeRandom(w, t, shape.Typical, rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed, t.Name))))
			},
		})
	}
	return gguf.Write(w, meta, entries)
}

// writeRandom keeps activations near unit size: a matrix has a deviation of one over the root of its
// width, a bias is small, and any other tensor lies around its typical value, or one.
func writeRandom(w io.Writer, t dsl.Info, typical map[string]float64, source *rand.ChaCha8) error {
	row := make([]byte, t.Format.Size(t.Cols))
	centre, isTypical := typical[t.Name]
	if !isTypical {
		centre = 1
	}
	for range t.Rows {
		switch {
		case len(t.Shape) > 1 && !isTypical:
			t.Format.Random(row, 1/math.Sqrt(float64(t.Shape[len(t.Shape)-1])), source)
		case strings.HasSuffix(t.Name, ".bias"):
			t.Format.Random(row, 0.2, source)
		default:
			for at := 0; at < len(row); at += t.Format.Bytes {
				t.Format.Scale.Write(row[at:], float32(centre*float64(1<<15+source.Uint64()>>48)/(1<<16)))
			}
		}
		if _, err := w.Write(row); err != nil {
			return err
		}
	}
	return nil
}
