package lane

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func exactFMA(a, b, c uint32) uint32 {
	wide := func(x uint32) *big.Float { return new(big.Float).SetPrec(600).SetFloat64(float64(float(x))) }
	sum := wide(a)
	rounded, _ := sum.Mul(sum, wide(b)).Add(sum, wide(c)).Float32()
	return bits(rounded)
}

func TestFMARoundsOnce(t *testing.T) {
	random, twice := rand.New(rand.NewPCG(1, 0)), 0
	finite := func() uint32 { return random.Uint32() &^ (1 << (23 + random.IntN(8))) }
	for i := range 40000 {
		a, b, c := finite(), finite(), finite()
		if i%2 == 0 { // the product is a tie, and the addend is too small for a float64 sum to keep
			a, b = bits(float32(4097+2*random.IntN(800))), bits(float32(4097+2*random.IntN(800)))
			c = bits(float32(math.Ldexp(random.NormFloat64(), -40)))
		}
		want := exactFMA(a, b, c)
		if got := FMA(a, b, c); got != want {
			t.Fatalf("FMA(%v, %v, %v) = %v, want %v", float(a), float(b), float(c), float(got), float(want))
		}
		if bits(float32(math.FMA(float64(float(a)), float64(float(b)), float64(float(c))))) != want {
			twice++
		}
	}
	if twice == 0 {
		t.Error("no case tells one rounding from two")
	}
}

func TestMultiplyThenAddIsNotFused(t *testing.T) {
	for x := float32(4097); x < 4200; x += 2 {
		product := bits(float32(float64(x) * float64(x)))
		if got := FSub(FMul(bits(x), bits(x)), product); got != 0 {
			t.Fatalf("%v*%v less its rounded self is %v", x, x, float(got))
		}
	}
}

func TestHalves(t *testing.T) {
	for h := range uint16(0x7c00) {
		want := math.Ldexp(float64(h&0x3ff), -24)
		if h >= 0x400 {
			want = math.Ldexp(float64(h&0x3ff|0x400), int(h>>10)-25)
		}
		if got := float(FromHalf(h)); float64(got) != want || float(FromHalf(h|0x8000)) != -got {
			t.Fatalf("FromHalf(%#x) = %v, want %v", h, got, want)
		}
		next := float(FromHalf(h + 1))
		if h == 0x7bff {
			next = 65536
		}
		tie := bits((float32(want) + next) / 2)
		for x, nearest := range map[uint32]uint16{FromHalf(h): h, tie - 1: h, tie: h + h&1, tie + 1: h + 1} {
			if got := ToHalf(x); got != nearest || ToHalf(x|1<<31) != nearest|0x8000 {
				t.Fatalf("ToHalf(%v) = %#x, want %#x", float(x), got, nearest)
			}
		}
	}
	if nan := float(FromHalf(ToHalf(0x7fc00000))); !math.IsNaN(float64(nan)) || !math.IsInf(float64(float(FromHalf(0xfc00))), -1) {
		t.Error("NaN or infinity is lost")
	}
}
