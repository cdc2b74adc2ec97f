//go:build !linux && !darwin

package main

// peakRSS is 0, for unknown.
func peakRSS() int64 { return 0 }
