//go:build !linux

package docker

import (
	"errors"
	"os"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/process"
)

func processSpace() (string, error) {
	name, nameErr := os.Hostname()
	id, err := host.HostID()
	return name + id, errors.Join(nameErr, err)
}

func ended(pid int) bool {
	exists, err := process.PidExists(int32(pid))
	return err == nil && !exists
}
