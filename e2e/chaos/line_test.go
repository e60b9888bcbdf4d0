//go:build chaos

package chaos

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
)

// Holds run out during the faults, so an entry that was served again would show as a second claim.
func TestLineIsServedInOrderThroughEveryFault(t *testing.T) {
	t.Parallel()
	bothWays(t, lineIsServedInOrder)
}

func lineIsServedInOrder(t *testing.T, h *host) {
	const entrants, units = 400, 12
	s, server := h.bare()
	site, api := s.site, s.startAPI()
	api.Sale("drop", `"allocation": "line", "shards": 3, "hold_seconds": 1, "starts_at": "2999-01-01T00:00:00Z"`, units)
	rig.Crowd(entrants, 16, func(i int) rig.Answer {
		return api.For(fmt.Sprint("u", i)).Post("/v1/coupons/drop/entries", "").Want(http.StatusCreated)
	})
	api.Kill()
	must(t, server.FlushAll(t.Context()).Err())
	api = s.startAPI()
	api.Reach(s.db, "drop", "starts_at")
	flow := func() {
		before := s.count(`SELECT serving FROM lines`)
		s.await("the line moves", func() bool { return s.count(`SELECT serving FROM lines`) > before })
	}
	awaitExpiry := func() {
		last := s.count(`SELECT coalesce(ceil(extract(epoch FROM max(expires_at))), 0)::bigint FROM claims`)
		s.await("the holds made so far have run out", func() bool { return time.Now().Unix() >= int64(last) })
	}

	for _, point := range []string{"draw.shuffled", "line.called", "line.claimed", "line.recorded"} {
		s.awaitCrash(site.Launch("worker", crashAt(point, 1)), point)
		awaitExpiry()
	}
	s.awaitCrash(site.Launch("worker", crashAt("line.claimed", 1)), "line.claimed")
	must(t, server.FlushAll(t.Context()).Err())

	frozen := site.Launch("worker", "DOORBUSTER_FREEZE_AT=line.called:2")
	s.await("the worker is frozen", frozen.Crashed)
	site.StartWorker()
	for range 3 {
		flow()
		awaitExpiry()
	}
	frozen.Signal(syscall.SIGCONT)
	flow()
	s.admin(http.MethodPatch, "/v1/admin/coupons/drop", `{"hold_seconds": 0}`)
	s.await("the last unit is sold", func() bool {
		return s.count(`SELECT count(*) FROM entries e JOIN claims c ON c.id = claim_id WHERE e.status = 'won' AND c.status = 'confirmed'`) == units
	})

	// The judge takes the order from the public routes alone.
	draw := rig.As[struct{ Secret string }](api.Anybody().Get("/v1/coupons/drop/draw"))
	ids := strings.Fields(string(api.Anybody().Get("/v1/coupons/drop/draw/entries").Body))
	key := func(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(draw.Secret+"::"+id))) }
	slices.SortFunc(ids, func(a, b string) int { return strings.Compare(key(a), key(b)) })
	served := s.count(`SELECT count(*) FROM claims WHERE status <> 'rejected'`)
	inTurn := s.count(`SELECT count(DISTINCT user_id) FROM entries e JOIN claims c USING (user_id) WHERE e.id = ANY($1) AND c.status <> 'rejected'`, ids[:served])
	if len(ids) != entrants || inTurn != served {
		t.Errorf("of %d entries, %d claims were made, and %d of the first that many have one", len(ids), served, inTurn)
	}
	s.audit(&coupon{terms: terms{id: "drop"}})
	s.leftNothingBehind()
}
