package rig

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"

	"doorbuster/internal/testbed"
)

// Two keys for codes.
var (
	CodeKey      = strings.Repeat("5a", 32)
	OtherCodeKey = strings.Repeat("c3", 32)
)

// UseKeys gives the programs that start from now on these keys for codes, or none.
func (s *Site) UseKeys(keys ...string) {
	s.codeKeys = append([]string{}, keys...)
	s.Env = append(s.Env, "DOORBUSTER_CODE_KEY="+strings.Join(keys, ","))
}

// Command runs doorbuster with the site's settings and further ones, and returns all that it has written.
func (s *Site) Command(args string, env ...string) (output string, err error) {
	s.t.Helper()
	var written bytes.Buffer
	cmd := exec.CommandContext(s.t.Context(), Program(s.t, "doorbuster"), strings.Fields(args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(s.Env, env), &written, &written
	err = cmd.Run()
	return written.String(), err
}

// Seal runs `doorbuster seal`, which must succeed.
func (s *Site) Seal() (output string) {
	s.t.Helper()
	output, err := s.Command("seal")
	if err != nil {
		s.t.Fatalf("seal: %v\n%s", err, output)
	}
	return output
}

// Dump returns all that pg_dump shows of the site's database.
func (s *Site) Dump() string {
	s.t.Helper()
	return testbed.DumpOf(s.t, strings.TrimSuffix(s.DB.URL, smallPool)).SQL(s.t)
}
