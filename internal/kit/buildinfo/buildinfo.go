// Package buildinfo says which build of Doorbuster is running.
package buildinfo

import (
	"cmp"
	"fmt"
	"runtime/debug"
)

// unstamped names a build in which Go recorded no commit, by the release that the source leads to.
const unstamped = "1.0.0-dev"

// version is set by the linker in release builds.
var version string

// Version returns the release's name or, in any other build, the version or the commit
// that Go found in the checkout.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	switch {
	case version != "" || !ok:
		return cmp.Or(version, unstamped)
	case info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	}
	vcs := make(map[string]string)
	for _, setting := range info.Settings {
		vcs[setting.Key] = setting.Value
	}
	name := fmt.Sprintf("%.12s", cmp.Or(vcs["vcs.revision"], unstamped))
	if vcs["vcs.modified"] == "true" {
		name += "-dirty"
	}
	return name
}
