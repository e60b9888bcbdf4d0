package lists

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/report"
)

// hashes returns, by user, the address_hash in an export.
func (s shop) hashes(path string) map[string]string {
	hashes := map[string]string{}
	for line := range bytes.Lines(s.Admin().Get(coupons + path + "?format=jsonl").Want(http.StatusOK).Body) {
		var row struct {
			User string `json:"user_id"`
			Hash string `json:"address_hash"`
		}
		if err := json.Unmarshal(line, &row); err != nil {
			s.t.Fatal(err)
		}
		if row.Hash != "" {
			hashes[row.User] = row.Hash
		}
	}
	return hashes
}

func (s shop) sharedAddresses(coupon string) []report.AddressTally {
	return rig.As[report.Totals](s.Admin().Get(coupons + coupon + "/report").Want(http.StatusOK)).ByAddress
}

func TestExportsAndReportShowWhichAccountsShareAnAddress(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", `"per_ip_limit": 9, "per_user_limit": 2`, 20)
	s.Sale("plain", "", 20)
	s.Sale("shoes", `"per_ip_limit": 9, "allocation": "raffle", "starts_at": "2999-01-01T00:00:00Z"`, 1)
	for user, address := range map[string]string{
		"bot1": "192.0.2.1", "bot2": "192.0.2.1", "bot3": "192.0.2.1", "ann": "192.0.2.2", "bob": "192.0.2.2", "cyd": "192.0.2.3",
	} {
		from := s.For(user).With("X-User-IP", address)
		for _, path := range []string{"tea/claims", "tea/claims", "plain/claims", "shoes/entries"} {
			from.Post("/v1/coupons/"+path, "").Want(http.StatusCreated)
		}
	}
	for coupon, export := range map[string]string{"tea": "tea/claims", "shoes": "shoes/entries"} {
		h := s.hashes(export)
		equal(t, export, []string{h["bot2"], h["bot3"], h["bob"]}, []string{h["bot1"], h["bot1"], h["ann"]})
		equal(t, "the report of "+coupon, s.sharedAddresses(coupon), []report.AddressTally{{Hash: h["bot1"], Accounts: 3}, {Hash: h["ann"], Accounts: 2}})
	}
	equal(t, "the hashes without per_ip_limit", s.hashes("plain/claims"), map[string]string{})
	equal(t, "the report without per_ip_limit", s.sharedAddresses("plain"), []report.AddressTally{})

	s.Admin().Delete("/v1/admin/users/bot3").Want(http.StatusOK)
	before := s.hashes("tea/claims")
	equal(t, "the users with a hash after an erasure", len(before), 5)
	s.exec(`UPDATE address_key SET key = DEFAULT`)
	if after := s.hashes("tea/claims"); after["ann"] == before["ann"] {
		t.Error("the hash does not depend on the installation's key")
	}
}
