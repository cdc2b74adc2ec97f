package parity_test

import (
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinter/sinter/frontends/gguf"
	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/ir/kir"
)

var oracle = flag.String("oracle", "", "a program whose `dequant TYPE --out-prefix P` writes random blocks and ggml's values for them")

// decodesAsRecorded reads blocks from STEM.bin, and the little-endian floats that they should give from STEM.f32.
func decodesAsRecorded(t *testing.T, format *kir.Format, stem string) {
	blocks := readFile(t, stem+".bin")
	got := make([]float32, len(blocks)/format.Bytes*format.Block)
	format.Decode(got, blocks)
	testkit.SameBits(t, format.Name, got, readFloats(t, stem+".f32"))
}

// The recorded blocks have random bits with finite scales, and their values are from ggml's to_float.
func TestFormatsDecodeAsGGMLDoes(t *testing.T) {
	library := testkit.Library(t, "")
	for _, name := range library.Formats() {
		format := library.Format(name)
		t.Run(name+"/recorded", func(t *testing.T) {
			stem := filepath.Join("testdata", "blocks", name)
			if _, err := os.Stat(stem + ".bin"); err != nil {
				t.Skipf("there are no blocks in %s.bin, with their values in %[1]s.f32", stem)
			}
			decodesAsRecorded(t, format, stem)
		})
		if gguf.TypeName(format.GGUF) != name {
			continue
		}
		t.Run(name+"/live", func(t *testing.T) {
			if *oracle == "" {
				t.Skip("there is no -oracle")
			}
			stem := filepath.Join(t.TempDir(), name)
			if out, err := exec.Command(*oracle, "dequant", strings.ToUpper(name), "--out-prefix", stem).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			decodesAsRecorded(t, format, stem)
		})
	}
}

// The values are those that the OCP's specifications of FP8 and of the microscaling formats give.
func TestSmallFloatsDecodeAsSpecified(t *testing.T) {
	library := testkit.Library(t, "")
	for _, c := range []struct {
		format string
		codes  []byte
		scales []byte
		want   []float32
	}{
		{"fp8_128_f32", []byte{0x01, 0x07, 0x08, 0x38, 0xc4, 0x7e, 0x80}, []byte{0, 0, 0x40, 0x40},
			[]float32{3 * 0x1p-9, 3 * 0.875 * 0x1p-6, 3 * 0x1p-6, 3, -9, 3 * 448, float32(math.Copysign(0, -1))}},
		{"fp8_32_e8m0", []byte{0x38, 0xfe}, []byte{125}, []float32{0.25, -112}},
		{"fp8_32_e8m0", []byte{0x38}, []byte{0}, []float32{0x1p-127}},
		{"mxfp4_hf", []byte{0x71, 0x5b}, []byte{128}, []float32{1, 12, -3, 6}},
		{"nvfp4_hf", []byte{0x71, 0x5b, 8: 0x32}, []byte{0x40, 0x02, 0, 0}, []float32{1, 12, -3, 6, 16: 0x1p-8, 1.5 * 0x1p-8}},
	} {
		format := library.Format(c.format)
		block, got := make([]byte, format.Bytes), make([]float32, format.Block)
		copy(block, c.codes)
		copy(block[len(block)-len(c.scales):], c.scales)
		format.Decode(got, block)
		testkit.SameBits(t, c.format, got[:len(c.want)], c.want)
	}
}
