package check

import (
	"fmt"
	"math"
	"slices"

	"github.com/sinter/sinter/ir"
)

// A comparison holds the evaluator's steps against a recording.
type comparison struct {
	run       *recording
	tolerance float64

	values int
	worst  float64
}

// step compares a step's results, and then puts the backend's in their place.
func (c *comparison) step(s step) error {
	for v := range results(s.Node) {
		rows := c.run.values[inLayer{v, s.Layer}]
		for token, got := range rows {
			d := differ(v.Elem, got, s.Value(v, token), c.tolerance > 0)
			if d.count > 0 && (c.tolerance == 0 || d.share > c.tolerance) {
				return fmt.Errorf("%s is off by %.2g of its largest value%s\n  "+
					"%d of %d elements differ at position %d; element %d is %.9g from the %s kernels, and %.9g from the evaluator%s",
					s.name(v), d.share, sourceNote(v), d.count, v.Axes.Size(), token, d.at, d.got, c.run.kernels, d.want, fusionNote(s.Node))
			}
			c.worst = max(c.worst, d.share)
			s.Replace(v, token, got)
		}
		c.values += min(len(rows), 1)
	}
	return nil
}

// fusionNote warns that the fault may lie in an op whose result never reaches the arena.
func fusionNote(n *ir.Node) string {
	switch {
	case len(n.Nodes) < 2:
		return ""
	case n.Op == ir.Scan:
		return fmt.Sprintf("\n  it is a result of a scan of %d ops, and the fault may be in any that lead to it", len(n.Nodes))
	}
	return fmt.Sprintf("\n  it is a result of %d fused ops, and the fault may be in any that lead to it; --disable all checks them one by one", len(n.Nodes))
}

// A difference says how one token's value is off.
type difference struct {
	count     int     // of elements
	share     float64 // the largest error, over the largest magnitude
	at        int     // the element with that error
	got, want float64
}

// differ takes any NaN for any other, since which one an invalid operation gives is the machine's own choice.
// If inexact is set, a quantized element may be one code away: the least error can round it the other way.
func differ(elem ir.Elem, gotBits, wantBits []uint32, inexact bool) (d difference) {
	if slices.Equal(gotBits, wantBits) {
		return d
	}
	got, want := numbers(elem, gotBits), numbers(elem, wantBits)
	largest, peak := 0.0, 0.0
	for i, x := range want {
		if finite(x) {
			peak = max(peak, math.Abs(x))
		}
		if math.Float64bits(got[i]) == math.Float64bits(x) || math.IsNaN(got[i]) && math.IsNaN(x) {
			continue
		}
		off := math.Abs(got[i] - x)
		if block := elem.Block(); inexact && block > 1 {
			off = max(0, off-float64(math.Float32frombits(wantBits[i/block*(1+block)])))
		}
		if math.IsNaN(off) {
			off = math.Inf(1)
		}
		if d.count++; d.count == 1 || off > largest {
			largest, d.at, d.got, d.want = off, i, got[i], x
		}
	}
	if largest > 0 {
		d.share = largest / peak
	}
	return d
}

// numbers gives the elements that a value's bits stand for.
func numbers(elem ir.Elem, bits []uint32) (out []float64) {
	if block := elem.Block(); block > 1 {
		for activations := range slices.Chunk(bits, 1+block) {
			for _, code := range activations[1:] {
				out = append(out, float64(math.Float32frombits(activations[0]))*float64(int32(code)))
			}
		}
		return out
	}
	for _, word := range bits {
		if elem == ir.I32 {
			out = append(out, float64(int32(word)))
		} else {
			out = append(out, float64(math.Float32frombits(word)))
		}
	}
	return out
}
