package cpu

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/ir/kir"
	"github.com/sinter/sinter/ir/kir/lane"
)

// BenchmarkMatmul runs one thread over rows of 1,024 weights, from the cache and from memory.
func BenchmarkMatmul(b *testing.B) {
	const width, most = 1024, 256 << 20
	library, table := testkit.Library(b, ""), everything(b)
	var memory mappings
	defer func() { _ = memory.free() }()
	weights, err := memory.add(most+64<<20, true)
	testkit.Check(b, err)
	input, output, w := weights+most, weights+most+8<<20, &worker{kernelScratch: weights + most + 60<<20}
	for i := range (most + 8<<20) / 8 {
		*lane.At[uint64](weights + 8*i) = rand.Uint64()&0x03ff03ff03ff03ff | 0x3c003c003c003c00 // normal as any kind of float
	}
	sets := Sets()
	for _, set := range sets[:len(sets)-1] {
		for _, name := range library.Formats() {
			f := library.Format(name)
			p := productOf(table, set, name)
			panelBytes, inputStride := width/f.Block*p.PanelBytes, 4*width+64
			if f.Quantized() {
				inputStride = width/f.Block*kir.ActivationsOf(f.Block).Bytes | 64
			}
			for _, c := range []struct{ tokens, bytes int }{{1, 256 << 10}, {1, most}, {8, most}, {240, 1 << 20}} {
				b.Run(fmt.Sprintf("%s/%s/tokens=%d/KiB=%d", set.Name, name, c.tokens, c.bytes>>10), func(b *testing.B) {
					units := c.bytes / panelBytes / p.streams
					for b.Loop() {
						for unit := range units {
							p.multiply(w, &operands{
								weights: weights + unit*panelBytes, panelStride: units * panelBytes, panels: p.streams,
								input: input, inputStride: inputStride, tokens: c.tokens,
								output: output, outputPanelStride: vectorBytes, outputStride: 5 * vectorBytes,
								blocks: width / f.Block, ahead: weightsAhead,
							})
						}
					}
					panels := float64(b.N*units*p.streams) / b.Elapsed().Seconds() / 1e9
					b.ReportMetric(panels*float64(panelBytes), "GB/s")
					b.ReportMetric(panels*lane.Count*width*float64(c.tokens), "GMAC/s")
				})
			}
		}
	}
}
