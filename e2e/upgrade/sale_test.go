//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const (
	batchSize   = 200
	lowStock    = 100 // below this a coupon gets another batch
	proofClaims = 10  // so many claims of a coupon show that an API sells it
)

// sale is three coupons, each with its crowd, while the programs are replaced.
type sale struct {
	t      *testing.T
	front  *frontEnd
	crowds []*crowd
	units  map[string]int // uploaded so far, by coupon
	edits  int
}

func openSale(t *testing.T, api *rig.API) *sale {
	t.Helper()
	s := &sale{t: t, front: &frontEnd{}, units: make(map[string]int)}
	s.front.add(api)
	for coupon, fields := range map[string]string{
		"instant":   ``,
		"confirmed": `"reveal": "confirmed"`,
		"sharded":   `"shards": 4`,
	} {
		api.Sale(coupon, fields, 0)
		s.upload(api, coupon)
		s.crowds = append(s.crowds, startCrowd(t, s.front, coupon))
	}
	s.awaitClaims()
	return s
}

func (s *sale) startAPI(site *rig.Site) *rig.Process {
	s.t.Helper()
	p := site.StartAPI()
	s.front.add(p.API)
	return p
}

// stopAPI signals first, so that the API stops with requests on their way to it.
func (s *sale) stopAPI(p *rig.Process) {
	s.t.Helper()
	p.Signal(syscall.SIGTERM)
	s.front.remove(p.API)
	awaitExit(s.t, p)
}

// manageThrough edits, stocks and rebuilds each coupon. Claims must flow before, between and after.
func (s *sale) manageThrough(api *rig.API) {
	s.t.Helper()
	s.awaitClaims()
	for _, c := range s.crowds {
		s.edit(api, c.coupon)
		s.upload(api, c.coupon)
	}
	s.awaitClaims()
	for _, c := range s.crowds {
		s.rebuild(api, c.coupon)
	}
	s.awaitClaims()
}

// edit changes ends_at, since that is among the terms that the programs share through Redis.
func (s *sale) edit(api *rig.API, coupon string) {
	s.t.Helper()
	type window struct {
		EndsAt time.Time `json:"ends_at"`
	}
	s.edits++
	end := time.Now().AddDate(0, 0, s.edits).Truncate(time.Second)
	body := fmt.Sprintf(`{"ends_at": %q}`, end.Format(time.RFC3339))
	api.Admin().Patch(couponPath(coupon), body).Want(http.StatusOK)
	for _, reader := range s.front.all() {
		got := read[window](reader, couponPath(coupon)).EndsAt
		if !got.Equal(end) {
			s.t.Fatalf("%s ends at %s after the edit, want %s", coupon, got, end)
		}
	}
}

func (s *sale) upload(api *rig.API, coupon string) {
	s.t.Helper()
	var codes strings.Builder
	for i := range batchSize {
		fmt.Fprintf(&codes, "%s-%d\n", strings.ToUpper(coupon), s.units[coupon]+i)
	}
	api.Admin().Post(couponPath(coupon)+"/batches?online=true", codes.String()).Want(http.StatusCreated)
	s.units[coupon] += batchSize
}

// rebuild audits first, because a rebuild would repair what the programs had got wrong between them.
func (s *sale) rebuild(api *rig.API, coupon string) {
	s.t.Helper()
	before := readAudit(api, coupon)
	if len(before.Findings) > 0 {
		s.t.Fatalf("%s: before the rebuild the audit says %+v", coupon, before)
	}
	api.Admin().Post(couponPath(coupon)+"/rebuild", "").Want(http.StatusOK)
	after := readAudit(api, coupon)
	if after.Generation <= before.Generation {
		s.t.Fatalf("%s is in generation %d after a rebuild of generation %d", coupon, after.Generation, before.Generation)
	}
}

// awaitClaims waits until every API has granted further claims of every coupon, and a worker has recorded them.
func (s *sale) awaitClaims() {
	s.t.Helper()
	for _, api := range s.front.all() {
		wanted := make(map[*crowd]int)
		for _, c := range s.crowds {
			wanted[c] = len(c.grantedBy(api)) + proofClaims
		}
		for _, c := range s.crowds {
			s.awaitClaimsOf(api, c, wanted[c])
		}
	}
}

func (s *sale) awaitClaimsOf(api *rig.API, c *crowd, wanted int) {
	s.t.Helper()
	testbed.Eventually(s.t, "an API grants claims of "+c.coupon, func() bool {
		if readStock(api, c.coupon).Available < lowStock {
			s.upload(api, c.coupon)
		}
		return len(c.grantedBy(api)) >= wanted
	})
	last := c.grantedBy(api)[wanted-1]
	testbed.Eventually(s.t, "a worker records claims of "+c.coupon, func() bool {
		wantNoDeadLetters(s.t, api)
		return readStatus(api, last) == "confirmed"
	})
}

func (s *sale) sellOutAndJudge(api *rig.API) {
	s.t.Helper()
	for _, c := range s.crowds {
		acknowledged := c.sellOut()
		judgeSoldOut(s.t, api, c.coupon, s.units[c.coupon], acknowledged)
		s.t.Logf("%s: %d claims", c.coupon, len(acknowledged))
	}
	wantNoDeadLetters(s.t, api)
}
