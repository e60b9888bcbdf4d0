package rig

import (
	"path/filepath"
	"slices"

	"doorbuster/e2e/release"
)

// Release returns a site on the same servers whose processes are the api and
// the worker of an earlier commit. Serve and Work still run this checkout.
func (s *Site) Release(commit string) *Site {
	released := *s
	released.Env = slices.Clone(s.Env)
	released.release = commit
	return &released
}

func (s *Site) program(name string) string {
	s.t.Helper()
	if s.release == "" {
		return Program(s.t, name)
	}
	dir, err := release.Build(s.t.Context(), s.release)
	if err != nil {
		s.t.Fatalf("build the release %s: %v", s.release, err)
	}
	return filepath.Join(dir, name)
}
