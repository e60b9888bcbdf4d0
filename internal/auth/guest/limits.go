package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/kit/problem"
)

// One address gets mailsAtOnce mails in the life of a PIN. After mailsADay it gets one only when the last has expired. So whoever is
// refused has a mail with a good link already, and a stranger who asks for mails in their name cannot keep them out.
const (
	mailsAtOnce = 3
	mailsADay   = 10
)

// One subscriber may have a whole IPv6 /48, and could use up the total from its 65,536 networks. So it counts as networksPerBlock of them.
const (
	blockBits        = 48
	networksPerBlock = 30
)

var (
	errMailbox = problem.New(problem.RateLimited, "enough mails have gone to this address for now; use the PIN or the link in the last one, or wait for Retry-After")
	errNetwork = problem.New(problem.RateLimited, "too many sign-ins have come from your network; wait for Retry-After")
	errProxy   = problem.New(problem.RateLimited, "too many sign-ins have come through one proxy; "+
		"the shop must list its proxies in DOORBUSTER_TRUSTED_PROXIES, and have them send X-Forwarded-For")
	errTotal = problem.New(problem.RateLimited, "the shop has sent as many sign-in mails as it may for now; wait for Retry-After")
)

// checkLimits refuses a sign-in for which there is no room. The caller has taken the turn.
func (h *Host) checkLimits(ctx context.Context, tx pgx.Tx, s signIn) error {
	// A mail that failed is not held against its address, unless somebody has guessed at its PIN.
	const toMailbox = `mailbox = erasure_digest($3) AND (NOT failed OR tries > 0)`
	atOnce := ratelimit.Rate{Count: mailsAtOnce, Per: PINLife}
	flooded, err := untilRoom(ctx, tx, ratelimit.Rate{Count: mailsADay, Per: day}, toMailbox, s.mailbox)
	if err != nil {
		return err
	}
	if flooded > 0 {
		atOnce.Count = 1
	}
	fromNetwork := errNetwork
	if s.Proxied {
		fromNetwork = errProxy
	}
	for _, limit := range []struct {
		refusal *problem.Error
		rate    ratelimit.Rate
		counted string
		args    []any
	}{
		{fromNetwork, h.NetworkRate, `network = $3`, []any{s.network}},
		{fromNetwork, ratelimit.Rate{Count: h.NetworkRate.Count * networksPerBlock, Per: h.NetworkRate.Per}, `block = $3`, []any{s.block}},
		{errMailbox, atOnce, toMailbox, []any{s.mailbox}},
		{errTotal, h.TotalRate, `NOT failed`, nil},
	} {
		wait, err := untilRoom(ctx, tx, limit.rate, limit.counted, limit.args...)
		if err != nil {
			return err
		}
		if wait > 0 {
			return limit.refusal.After(wait)
		}
	}
	return nil
}

// untilRoom returns how long the sign-ins that meet a condition leave no room under a rate. The condition's parameters begin at $3.
func untilRoom(ctx context.Context, tx pgx.Tx, rate ratelimit.Rate, counted string, args ...any) (wait time.Duration, err error) {
	if rate.IsOff() {
		return 0, nil
	}
	err = tx.QueryRow(ctx, `SELECT created_at + $1::interval - statement_timestamp() FROM guest_sign_ins
		WHERE created_at > statement_timestamp() - $1::interval AND `+counted+` ORDER BY created_at DESC OFFSET $2 LIMIT 1`,
		append([]any{rate.Per, rate.Count - 1}, args...)...).Scan(&wait)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return 0, fmt.Errorf("count guests' sign-ins: %w", err)
	}
	return wait, nil
}
