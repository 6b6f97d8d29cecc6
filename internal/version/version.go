// Package version owns what a binary knows about the nemesis it was built from.
package version

import "runtime/debug"

// ModulePath is the path of this module.
const ModulePath = "github.com/nemesis/nemesis"

// Release is set by the linker in a release archive, and is otherwise empty.
var Release string

// Module returns this module as the Go toolchain recorded it, after any
// replacement. Sum is empty unless the source was a published version.
func Module() debug.Module {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path != ModulePath {
				continue
			}
			if module.Replace != nil {
				return *module.Replace
			}
			return *module
		}
	}
	return debug.Module{Path: ModulePath}
}

// String returns the version to show: "v1.2.3", a pseudo-version, or "devel".
func String() string {
	if Release != "" {
		return Release
	}
	if v := Module().Version; v != "" && v != "(devel)" {
		return v
	}
	return "devel"
}
