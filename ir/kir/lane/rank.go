package lane

import "math"

// Rank orders floats for choosing the largest. The two zeros are equal, and a NaN, whose sign
// differs from one machine to another, is below everything.
func Rank(a uint32) int32 {
	magnitude := int32(a & math.MaxInt32)
	switch {
	case magnitude > 0x7f800000:
		return math.MinInt32
	case int32(a) < 0:
		return -magnitude
	}
	return magnitude
}
