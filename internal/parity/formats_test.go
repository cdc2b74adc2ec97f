package parity_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

// TestFormatsDecodeAsGGMLDoes reads blocks of random bits with finite scales from NAME.bin, and from
// NAME.f32 the little-endian floats that ggml's to_float gives for them.
func TestFormatsDecodeAsGGMLDoes(t *testing.T) {
	library := testkit.Library(t, "")
	for _, name := range library.Formats() {
		t.Run(name, func(t *testing.T) {
			stem := filepath.Join("testdata", "blocks", name)
			if _, err := os.Stat(stem + ".bin"); err != nil {
				t.Fatalf("put a few random blocks in %s.bin, and ggml's values for them in %[1]s.f32", stem)
			}
			format, blocks := library.Format(name), readFile(t, stem+".bin")
			got := make([]float32, len(blocks)/format.Bytes*format.Block)
			format.Decode(got, blocks)
			testkit.SameBits(t, name, got, readFloats(t, stem+".f32"))
		})
	}
}
