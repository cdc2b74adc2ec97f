package kir

import (
	"math"
	"math/rand/v2"
	"testing"
)

func apply(name string, x float32) float32 {
	return math.Float32frombits(Apply[uint32](Scalar{}, name, math.Float32bits(x)))
}

func TestFunctionsAreAccurate(t *testing.T) {
	for _, c := range []struct {
		name     string
		want     func(float64) float64
		from, to float64
		floor    float64 // below this magnitude the error is measured against it
		ulps     float64
	}{
		{"exp", math.Exp, -87, 88, 0, 2},
		{"log", math.Log, 1e-30, 1e30, 0, 3},
		{"log", math.Log, 0.5, 2, 0, 3},
		{"rsqrt", func(x float64) float64 { return 1 / math.Sqrt(x) }, 1e-30, 1e30, 0, 2},
		{"sigmoid", func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, -80, 80, 0, 3},
		{"softplus", func(x float64) float64 { return math.Log1p(math.Exp(x)) }, -80, 200, 0, 4},
		{"tanh", math.Tanh, -60, 60, 0, 8},
		{"sin", math.Sin, -1e6, 1e6, 1, 1},
		{"cos", math.Cos, -1e6, 1e6, 1, 1},
		{"floor", math.Floor, -1e10, 1e10, 1, 0},
	} {
		random, worst, at := rand.New(rand.NewPCG(1, 0)), 0.0, float32(0)
		for i := range 50000 {
			x := float32(c.from + (c.to-c.from)*random.Float64())
			if small := float64(x) * math.Pow(2, -40*random.Float64()); i%2 == 0 && small > c.from {
				x = float32(small)
			}
			want := c.want(float64(x))
			size := float32(max(math.Abs(want), c.floor))
			ulps := math.Abs(float64(apply(c.name, x))-want) / float64(math.Nextafter32(size, math.MaxFloat32)-size)
			if !(ulps <= worst) {
				worst, at = ulps, x
			}
		}
		if t.Logf("%s: %.2f ulps", c.name, worst); !(worst <= c.ulps) {
			t.Errorf("%s(%v) is %.2f ulps off, over %v", c.name, at, worst, c.ulps)
		}
	}
}

func TestFunctionsAtTheirEnds(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	for _, c := range []struct {
		name    string
		x, want float32
	}{
		{"exp", 0, 1}, {"exp", -inf, 0}, {"exp", -math.MaxFloat32, 0}, {"exp", -88, 0}, {"exp", 1000, inf}, {"exp", nan, nan},
		{"log", 1, 0}, {"log", 0, -inf}, {"log", -1, nan}, {"log", inf, inf}, {"log", nan, nan},
		{"sigmoid", -1000, 0}, {"sigmoid", 1000, 1}, {"sigmoid", nan, nan},
		{"tanh", 0, 0}, {"tanh", -1000, -1}, {"tanh", inf, 1}, {"tanh", nan, nan},
		{"softplus", 1e30, 1e30}, {"softplus", -1e30, 0}, {"softplus", nan, nan},
		{"sin", 0, 0}, {"cos", 0, 1},
	} {
		if got := apply(c.name, c.x); got != c.want && !(math.IsNaN(float64(got)) && math.IsNaN(float64(c.want))) {
			t.Errorf("%s(%v) = %v, want %v", c.name, c.x, got, c.want)
		}
	}
}
