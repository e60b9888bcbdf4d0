package orders

import (
	"fmt"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
)

func TestAMillionCountedUnitsTakeNextToNoMemory(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"kind": "counted", "shards": 4`, 1_000_000)
	s.awaitStock("tv", 1_000_000, 0)
	var bytes int64
	for _, key := range s.Redis.Keys(t.Context(), "*:tv:*").Val() {
		bytes += s.Redis.Client.MemoryUsage(t.Context(), key).Val()
	}
	t.Logf("%d bytes", bytes)
	if bytes == 0 || bytes > 8<<10 {
		t.Errorf("the coupon takes %d bytes of Redis", bytes)
	}
}

func TestCountedStockSellsExactlyAndTakesBackWhatIsCancelled(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"free": `"hold_seconds": 0`, "paid": `"hold_seconds": 600`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			s.Work()
			s.Sale("tv", `"kind": "counted", "shards": 3, `+fields, 10)
			var won []ledger.Claim
			for _, answer := range together(30, func(i int) rig.Answer { return s.try("tv", fmt.Sprint("u", i)) }) {
				if answer.Reason() != "sold_out" {
					won = append(won, done(s.tell(rig.As[ledger.Claim](answer).ID, "pay", "")))
				}
			}
			equal(t, "winners", len(won), 10)
			equal(t, "code", won[0].Code, "")

			s.tell(won[0].ID, "cancel", "").Want(200)
			s.claim("tv", won[0].User)
			s.try("tv", "late").Refused(409, "sold_out")
			s.awaitStock("tv", 0, 10)
		})
	}
}
