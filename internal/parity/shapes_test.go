package parity_test

import (
	"path/filepath"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

// TestTinyShapesAgreeWithLlamaCpp needs two recordings of each file, both made without flash attention.
// NAME is the truth: the file dequantized to F32, with keys and values in F32. NAME.rounded is llama.cpp
// on the file as it is, with keys and values in F16. Its error sets the limit for the CPU backend,
// which rounds as much, while the evaluator rounds nothing and must be close to the truth.
func TestTinyShapesAgreeWithLlamaCpp(t *testing.T) {
	const evaluatorLimit = 1e-3 // ggml reads GELU from a table of halves
	library := testkit.Library(t, "")
	for _, shape := range testkit.TinyShapes(t) {
		for _, matrices := range []string{"F32", "Q4_K_M"} {
			name := shape + "-" + matrices
			t.Run(name, func(t *testing.T) {
				path := testkit.Synth(t, library, shape, matrices)
				if *exchange != "" {
					writeFile(t, filepath.Join(*exchange, name+".gguf"), readFile(t, path))
				}
				m, truth := testkit.Open(t, library, path), recorded(t, name, prompt)
				rounding := median(distances(recorded(t, name+".rounded", prompt), truth))
				expectNear(t, "cpu", compute(t, m, "cpu", prompt), truth, 1.5*rounding+0.002)
				if matrices != "F32" { // rounding to 8 bits could hide a fault; the evaluator is slow, so it takes few tokens
					expectNear(t, "reference", compute(t, m, "reference", prompt[:5]), truth, evaluatorLimit)
				}
			})
		}
	}
}
