//go:build !unix

package file

import "os/exec"

// killChildrenToo does nothing here: a wrapper's children see the end of their input.
func killChildrenToo(*exec.Cmd) {}
