package kir_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/ir/kir"
)

func TestRandomWeightsHaveTheirDeviation(t *testing.T) {
	const deviation = 1.0 / 32
	library := testkit.Library(t, "")
	for _, name := range library.Formats() {
		f, weights := library.Format(name), make([]float32, 1<<14)
		blocks := make([]byte, f.Size(len(weights)))
		f.Random(blocks, deviation, rand.NewChaCha8([32]byte{}))
		f.Decode(weights, blocks)
		var mean, square float64
		for _, w := range weights {
			x := float64(w) / deviation
			mean, square = mean+x/float64(len(weights)), square+x*x/float64(len(weights))
		}
		// A scale that is a power of two can be off by half.
		if size := math.Sqrt(square); !(math.Abs(mean) < 0.1 && size > 1/1.5 && size < 1.5) {
			t.Errorf("%s: the mean is %.2f and the size %.2f of the deviation", name, mean, size)
		}
	}
}

// The values are those of the OCP's specifications, except for NaNs.
func TestEightBitFloats(t *testing.T) {
	for kind, values := range map[kir.FloatKind]map[byte]float32{
		kir.E8M0:  {0: 0x1p-127, 1: 0x1p-126, 127: 1, 254: 0x1p127, 255: float32(math.Inf(1))},
		kir.E4M3:  {0: 0, 1: 0x1p-9, 7: 7 * 0x1p-9, 8: 0x1p-6, 0x38: 1, 0xc4: -3, 0x7e: 448, 0x7f: 480},
		kir.UE4M3: {0: 0, 1: 0x1p-9, 7: 7 * 0x1p-9, 8: 0x1p-6, 9: 9 * 0x1p-9, 0xc4: 3, 0x7e: 448, 0x7f: 0},
	} {
		f := kir.Floats{Kind: kind, Fields: []kir.Field{{{At: 0, Bits: 8}}}, Factor: 1}
		for raw, want := range values {
			if got := f.Read([]byte{raw}, 0); got != want {
				t.Errorf("kind %d: %#x is %v, want %v", kind, raw, got, want)
			}
		}
	}
}
