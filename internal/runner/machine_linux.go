package runner

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// machineMemory is the machine's, or the container's limit if that is less.
func machineMemory() int64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info) // it fails only for a bad address
	total := int64(info.Totalram) * int64(info.Unit)
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // absent, or "max", where there is no limit
	if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		return min(total, limit)
	}
	return total
}
