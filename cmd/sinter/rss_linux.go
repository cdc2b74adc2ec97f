package main

import (
	"fmt"
	"os"
	"strings"
)

// peakRSS is the most memory that the process has held, or 0 if that is unknown.
// getrusage would report the parent's, if that was larger when it started this one.
func peakRSS() (bytes int64) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}
