// Package buildinfo says which build of Doorbuster is running.
package buildinfo

import "runtime/debug"

// version is set by the linker in release builds.
var version string

// Version returns the release's name or, in any other build, the version that
// Go derived from the checkout. It is "devel" when neither is known.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
