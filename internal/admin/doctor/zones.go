package doctor

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// checkZones shows the edition of the time zones, by which rounds open and last days end.
// It looks where Go does: the system's zones win over those that are built in.
func checkZones() Check {
	for _, dir := range []string{os.Getenv("ZONEINFO"), "/usr/share/zoneinfo", "/usr/share/lib/zoneinfo", "/usr/lib/locale/TZ", "/etc/zoneinfo"} {
		if _, err := os.Stat(dir); err != nil {
			continue
		}
		for _, file := range []string{"tzdata.zi", "+VERSION"} {
			if text, err := os.ReadFile(filepath.Join(dir, file)); err == nil {
				first, _, _ := strings.Cut(string(text), "\n")
				return verdict(Pass, "edition %s, from %s", strings.TrimPrefix(first, "# version "), dir)
			}
		}
		return verdict(Unknown, "%s does not name its edition", dir)
	}
	return verdict(Pass, "the edition that came with %s", runtime.Version())
}
