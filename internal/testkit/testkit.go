// Package testkit holds what the tests of several packages share.
package testkit

import (
	"bufio"
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/internal/model"
)

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Library returns the built-in definitions, below those of archFile if it is given.
func Library(t testing.TB, archFile string) *dsl.Library {
	t.Helper()
	library, err := model.Library(archFile)
	Check(t, err)
	return library
}

// Examples returns the text of each fenced block of a page of the docs.
func Examples(t testing.TB, page string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	Check(t, err)
	for _, match := range regexp.MustCompile("(?ms)^```\\w*\n(.*?)^```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// TinyShapes lists the shapes that are small enough for tests. Each architecture has one.
func TinyShapes(t testing.TB) []string {
	t.Helper()
	return slices.DeleteFunc(Library(t, "").Shapes(), func(name string) bool { return !strings.HasSuffix(name, "-tiny") })
}

// Open opens a model until the test ends.
func Open(t testing.TB, library *dsl.Library, name string) *model.Model {
	t.Helper()
	m, err := model.Open(context.Background(), name, library, nil)
	Check(t, err)
	t.Cleanup(func() { Check(t, m.Close()) })
	return m
}

// Synth writes a shape with random weights to a temporary GGUF, and returns its path.
func Synth(t testing.TB, library *dsl.Library, shape, matrices string) string {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), shape+".gguf"))
	Check(t, err)
	w := bufio.NewWriter(f)
	Check(t, Open(t, library, "shape:"+shape+":"+matrices).Synth(w, 0))
	Check(t, w.Flush())
	Check(t, f.Close())
	return f.Name()
}

// Tokens draws n ids that every tiny shape has.
func Tokens(seed uint64, n int) []int32 {
	random, tokens := rand.New(rand.NewPCG(seed, 0)), make([]int32, n)
	for i := range tokens {
		tokens[i] = random.Int32N(256)
	}
	return tokens
}

// SameBits ends the test unless the two are finite and have the same bits.
func SameBits(t testing.TB, what string, got, want []float32) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	for i, x := range got {
		if math.Float32bits(x) != math.Float32bits(want[i]) || x-x != 0 {
			t.Fatalf("%s: value %d of %d is %v, want %v", what, i, len(want), x, want[i])
		}
	}
}
