//go:build upgrade

package upgrade

import (
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestWhatAReleaseStoredCanBeSealed(t *testing.T) {
	forEachRelease(t, func(in *installation) {
		s := writeSeed(in)
		in.current.UseKeys(rig.CodeKey)
		in.migrate()
		in.current.Seal()
		dump := testbed.DumpOf(in.t, in.db.URL).SQL(in.t)
		secrets := []string{"whsec_", "BLACKFRIDAY", "CYBERMONDAY"}
		for _, claims := range s.claims {
			for _, c := range claims {
				if len(c.Code) >= 6 {
					secrets = append(secrets, c.Code)
				}
			}
		}
		for _, secret := range secrets {
			if excerpt := testbed.Leak(dump, secret); excerpt != "" {
				in.t.Errorf("the dump shows %q: %q", secret, excerpt)
			}
		}
		s.wantWhole()
	})
}
