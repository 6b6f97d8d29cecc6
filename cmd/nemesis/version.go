package main

import (
	"fmt"
	"runtime"

	"github.com/nemesis/nemesis/internal/version"
)

// versionLine is what --version prints after the name: all that a bug report needs.
func versionLine() string {
	return fmt.Sprintf("%s (%s, %s/%s)", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
