package testkit

import "runtime"

// Allocated is the number of bytes that f allocates. Unlike time, it measures work the same on any machine.
func Allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
