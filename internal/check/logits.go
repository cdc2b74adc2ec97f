package check

import (
	"math"
	"slices"
)

// Distance says how far some positions' logits are from others.
type Distance struct {
	Largest float64 // difference of one logit
	NMSE    float64 // the squared differences over the squared logits
	KL      float64 // divergence of the distributions, in nats, as a mean over positions
	SameTop int     // positions with the same likeliest token
}

func distance(got, want [][]float32) (d Distance) {
	var errors, squares float64
	for position, wanted := range want {
		row := got[position]
		gotNorm, wantNorm := logSumExp(row), logSumExp(wanted)
		for i := range wanted {
			g, w := float64(row[i]), float64(wanted[i])
			errors, squares, d.Largest = errors+(g-w)*(g-w), squares+w*w, max(d.Largest, math.Abs(g-w))
			d.KL += math.Exp(w-wantNorm) * (w - wantNorm - (g - gotNorm)) / float64(len(want))
		}
		if slices.Index(row, slices.Max(row)) == slices.Index(wanted, slices.Max(wanted)) {
			d.SameTop++
		}
	}
	if errors > 0 {
		d.NMSE = errors / squares
	}
	return d
}

func logSumExp(logits []float32) float64 {
	peak, sum := float64(slices.Max(logits)), 0.0
	for _, x := range logits {
		sum += math.Exp(float64(x) - peak)
	}
	return peak + math.Log(sum)
}

func finite[F float32 | float64](x F) bool {
	return !math.IsNaN(float64(x)) && !math.IsInf(float64(x), 0)
}

func allFinite(logits [][]float32) bool {
	return !slices.ContainsFunc(slices.Concat(logits...), func(x float32) bool { return !finite(x) })
}
