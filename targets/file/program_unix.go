//go:build unix

package file

import (
	"os/exec"
	"syscall"
)

// killChildrenToo makes the end of the command's context kill its whole process
// group, since a client program is often a wrapper round another.
func killChildrenToo(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
