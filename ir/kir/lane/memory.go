package lane

import "unsafe"

// Args is the one parameter of every kernel: addresses, strides and counts, in the order that its
// skeleton documents. Addresses are plain integers, so they must point outside Go's heap.
type Args = [24]int

// At returns the T at an address.
func At[T any](address int) *T { return (*T)(unsafe.Add(nil, address)) }

// Slice returns the n elements at an address.
func Slice[T any](address, n int) []T { return unsafe.Slice(At[T](address), n) }
