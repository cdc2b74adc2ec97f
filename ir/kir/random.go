package kir

import (
	"math"
	"math/rand/v2"
)

// moments describes a format's weights before their scale, when the bits are random.
type moments struct {
	codeMean  float64
	deviation float64 // of a centred code times its group's scale
}

func meanAndVariance[T int32 | float32](values []T) (mean, variance float64) {
	var sum, squares float64
	for _, v := range values {
		sum, squares = sum+float64(v), squares+float64(float64(v)*float64(v))
	}
	mean = sum / float64(len(values))
	return mean, squares/float64(len(values)) - float64(mean*mean)
}

func (f *Format) measure() {
	var variance float64
	if f.Quantized() {
		f.moments.codeMean, variance = meanAndVariance(f.Codes.values())
	} else {
		var values []float32
		for raw := range uint32(1) << f.Elements.Kind.Bits() {
			values = append(values, f.Elements.Kind.decode(raw))
		}
		_, variance = meanAndVariance(values)
	}
	groupMean, groupVariance := meanAndVariance(f.GroupScales.values())
	f.moments.deviation = math.Sqrt(variance * (float64(groupMean*groupMean) + groupVariance))
}

// Random fills dst with blocks whose weights have a mean near zero and about the given deviation.
// The same source gives the same bytes on every machine.
func (f *Format) Random(dst []byte, deviation float64, source *rand.ChaCha8) {
	_, _ = source.Read(dst) // never fails
	if f.Block == 1 {
		for ; len(dst) > 0; dst = dst[f.Bytes:] {
			random := int16(dst[0]) | int16(dst[1])<<8
			f.Scale.Write(dst, float32(float64(random)*(deviation*math.Sqrt(3)/(1<<15))))
		}
		return
	}
	f.measured.Do(f.measure)
	for ; len(dst) > 0; dst = dst[f.Bytes:] {
		f.tame(dst, deviation/f.moments.deviation)
	}
}

// tame gives a block of random bits scales of about the given size, and offsets that centre its weights.
func (f *Format) tame(block []byte, size float64) {
	// A random sign cancels the codes' mean. A scale that has none varies in size, with the same mean square.
	choices := [2]float64{size, -size}
	if f.Scale.Kind == E8M0 || f.Scale.Kind == UE4M3 {
		choices = [2]float64{size * math.Sqrt(0.4), size * math.Sqrt(1.6)}
	}
	var scale float64
	for i, field := range f.Scale.Fields {
		scale = choices[field.Read(block)>>(min(f.Scale.Kind.Bits(), 16)-1)&1]
		f.Scale.write(block, i, float32(scale))
	}
	if f.Offset != nil {
		f.Offset.Write(block, float32(-scale*f.moments.codeMean))
	}
	if f.GroupOffsets != nil {
		for g, field := range f.GroupOffsets.Fields {
			field.Write(block, f.GroupScales.Fields[g].Read(block))
		}
	}
}
