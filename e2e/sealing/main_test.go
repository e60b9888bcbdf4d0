// Package sealing tests the key for codes as an operator uses it: setting it, getting it wrong, and changing it.
// The search of a whole backup is in the package model, since that uses every feature.
package sealing

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop is a site, and the API that runs on it at present.
type shop struct {
	*rig.Process
	t    *testing.T
	site *rig.Site
}

func open(t *testing.T, keys ...string) *shop {
	s := &shop{t: t, site: rig.New(t)}
	s.site.Env = append(s.site.Env, "DOORBUSTER_USER_RATE=off", "DOORBUSTER_ADDRESS_RATE=off", "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true")
	s.restart(keys...)
	return s
}

func (s *shop) stop() {
	if s.Process != nil {
		s.Signal(syscall.SIGTERM)
		s.Wait()
	}
}

func (s *shop) restart(keys ...string) {
	s.stop()
	s.site.UseKeys(keys...)
	s.Process = s.site.StartAPI()
}

func (s *shop) create(id, fields string) rig.Answer {
	return s.Admin().Post("/v1/admin/coupons", `{"id": "`+id+`", "name": "A coupon"`+fields+`}`)
}

func (s *shop) upload(id, query, file string) rig.Answer {
	return s.Admin().Post("/v1/admin/coupons/"+id+"/batches?online=true"+query, file)
}

type card struct {
	Code    string
	Details struct{ PIN string }
}

func (s *shop) claim(user, id string) card {
	s.t.Helper()
	answer := s.For(user).Claim(id)
	if answer.Status != http.StatusCreated {
		answer.Want(http.StatusOK)
	}
	return rig.As[card](answer)
}

// wantSaid expects texts in an answer or an output.
func (s *shop) wantSaid(said string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(said, text) {
			s.t.Errorf("want %q in:\n%s", text, said)
		}
	}
}

func (s *shop) wantRefusal(command string, texts []string, env ...string) {
	s.t.Helper()
	output, err := s.site.Command(command, env...)
	if err == nil {
		s.t.Errorf("%s has succeeded:\n%s", command, output)
	}
	s.wantSaid(output, texts...)
}

func (s *shop) wantDoctor(status doctor.Status, text string) {
	s.t.Helper()
	output, _ := s.site.Command("doctor --json") // it fails if any check does
	var report doctor.Report
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&report); err != nil {
		s.t.Fatalf("%v in %s", err, output)
	}
	for _, c := range report.Checks {
		if c.Name == "encryption" && c.Status == status && strings.Contains(c.Detail, text) {
			return
		}
	}
	s.t.Errorf("want encryption to be %s with %q:\n%s", status, text, output)
}

func (s *shop) count(sql string) (n int) {
	s.t.Helper()
	if err := s.site.DB.Pool.QueryRow(s.t.Context(), sql).Scan(&n); err != nil {
		s.t.Fatal(err)
	}
	return n
}
