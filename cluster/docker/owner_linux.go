package docker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
)

func processSpace() (string, error) {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return string(boot) + namespace, errors.Join(bootErr, err)
}

func ended(pid int) bool {
	// Signal 0 also sees the processes that hidepid keeps out of /proc.
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return true
	}
	// A killed process stays a zombie for ever under a PID 1 that does not reap.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nState:\tZ"))
}
