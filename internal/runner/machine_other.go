//go:build !linux

package runner

// machineMemory is a guess, which --memory overrides.
func machineMemory() int64 { return 16 << 30 }
