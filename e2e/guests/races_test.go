package guests

import (
	"net/http"
	"sync"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/testbed"
)

// queueAtLastMail holds the row of the newest sign-in until each request waits for it, in their order, and returns their answers.
func (s shop) queueAtLastMail(requests ...func() rig.Answer) []rig.Answer {
	ctx, pool := s.t.Context(), s.site.DB.Pool
	tx, err := pool.Begin(ctx)
	s.must(err)
	_, err = tx.Exec(ctx, `SELECT FROM guest_sign_ins ORDER BY created_at DESC LIMIT 1 FOR UPDATE`)
	s.must(err)
	answers := make([]rig.Answer, len(requests))
	var sending sync.WaitGroup
	for i, send := range requests {
		sending.Go(func() { answers[i] = send() })
		testbed.Eventually(s.t, "the request waits", func() bool {
			var waiting int
			s.must(pool.QueryRow(ctx, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waiting))
			return waiting > i
		})
	}
	s.must(tx.Rollback(ctx))
	sending.Wait()
	return answers
}

func TestAPINThatRacesAnErasureLeavesNoGoodToken(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.token(ann)
	s.mail(ann) // with two mails the requests lock their rows in opposite orders
	pin, _ := s.mail(ann)
	answers := s.queueAtLastMail(func() rig.Answer { return s.redeem(ann, pin) }, func() rig.Answer { return s.erase(ann) })
	answers[1].Want(http.StatusOK)
	refusal := answers[0]
	if refusal.Status == http.StatusOK {
		refusal = s.Bearer(rig.As[guest.Token](answers[0]).Token).Claim("drop")
	}
	refusal.Refused(http.StatusUnauthorized, "unauthenticated")
	if record, err := guest.RecordOf(t.Context(), s.site.DB.Pool, ann); err != nil || record != nil {
		t.Errorf("the guest is still known: %v, %v", record, err)
	}
}

func TestThePINsOfTwoMailsAtOnceGiveOneToken(t *testing.T) {
	t.Parallel()
	s := open(t)
	pin, _ := s.mail(ann)
	_, link := s.mail(ann)
	answers := s.queueAtLastMail(func() rig.Answer { return s.redeem(ann, pin) }, func() rig.Answer { return s.redeem(ann, link) })
	answers[1].Refused(http.StatusUnauthorized, "unauthenticated")
	s.Bearer(rig.As[guest.Token](answers[0].Want(http.StatusOK)).Token).Claim("drop").Want(http.StatusCreated)
}

func TestTheRightPINBehindTheFifthWrongOneIsTooLate(t *testing.T) {
	t.Parallel()
	s := open(t)
	pin, _ := s.mail(ann)
	for range 4 {
		s.redeem(ann, wrong(pin))
	}
	for _, a := range s.queueAtLastMail(func() rig.Answer { return s.redeem(ann, wrong(pin)) }, func() rig.Answer { return s.redeem(ann, pin) }) {
		a.Refused(http.StatusUnauthorized, "unauthenticated")
	}
}
