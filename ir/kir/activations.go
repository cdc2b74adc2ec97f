package kir

// Activations is the layout of one block of int8 activations, as byte offsets. It starts with the
// float scale. The sums of the codes, 16-bit integers, let a kernel apply a format's bias and
// minimums once for a group and not for each weight.
type Activations struct {
	Sums16, Sums32, Codes, Bytes int
}

// ActivationsOf gives the layout for blocks of n. A block of 32 has no Sums32.
func ActivationsOf(n int) Activations {
	a := Activations{Sums16: 4, Codes: 4 + n/8}
	if n > 32 {
		a.Sums32 = a.Codes
		a.Codes = (a.Sums32 + n/16 + 63) &^ 63
	}
	a.Bytes = a.Codes + n
	return a
}

// WithinHalf clamps x to what a half can hold. Attention gives a position that a token does not see
// a weight of zero, which only a finite value leaves without effect.
func WithinHalf[V any](machine Machine[V], x V) V {
	m := fragments[V]{machine}
	return m.Do(FMin, m.float(65504), m.Do(FMax, m.float(-65504), x))
}

// QuantizeScale returns the scale of a block of activations whose largest magnitude is peak, and
// the factor that takes them to codes from -127 to 127.
func QuantizeScale[V any](machine Machine[V], peak V) (scale, factor V) {
	m := fragments[V]{machine}
	return m.Do(FDiv, peak, m.float(127)), m.Do(FDiv, m.float(127), m.Do(FMax, m.float(1e-30), peak))
}
