package guest

import (
	"context"
	"crypto/hmac"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/text/unicode/norm"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
)

const maxTries = 5

var (
	pinPattern     = regexp.MustCompile(`^\d{8}$`)
	linkPINPattern = regexp.MustCompile(`^[A-Z2-7]{26,}$`)
	pinSpacing     = strings.NewReplacer(" ", "", "-", "", "\t", "", "\r", "", "\n", "")

	errNoPIN    = problem.New(problem.Invalid, "{pin} must be the 8 digits from the mail")
	errWrongPIN = problem.New(problem.Unauthenticated,
		"this PIN is wrong, has been used, has expired or has had its %d tries; check it, use the link in the mail, or ask for a new mail", maxTries)
)

// Redeem gives a token for the PIN of any mail that is still good, or for that of its link. It then ends them all.
func (h *Host) Redeem(ctx context.Context, email, pin string) (none Token, err error) {
	user, err := auth.Mailbox(email)
	if err != nil {
		return none, err
	}
	pin = pinSpacing.Replace(norm.NFKC.String(pin)) // a Chinese or Japanese keyboard may type wide digits
	if !pinPattern.MatchString(pin) && !linkPINPattern.MatchString(pin) {
		return none, errNoPIN
	}
	var signedIn time.Time
	err = h.transact(ctx, func(tx pgx.Tx) (err error) {
		signedIn, err = h.try(ctx, tx, user, pin)
		return err
	})
	if err != nil {
		return none, err
	}
	if signedIn.IsZero() {
		return none, errWrongPIN
	}
	return sign(h.Tokens.tokenKey, user, signedIn.UnixMicro(), TokenLife)
}

// try returns the zero time for a wrong PIN, so that the try is committed. One guess is a try of each PIN that it is compared with.
func (h *Host) try(ctx context.Context, tx pgx.Tx, user, pin string) (signedIn time.Time, err error) {
	rows, _ := tx.Query(ctx, `SELECT proof, pin, link, tries, language FROM guest_sign_ins
		WHERE mailbox = erasure_digest($1) AND created_at > now() - $2::interval AND pin IS NOT NULL
		ORDER BY failed, created_at DESC LIMIT $3 FOR UPDATE`, user, PINLife, mailsAtOnce)
	mails, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Proof, PIN, Link []byte
		Tries            int
		Language         string
	}])
	if err != nil {
		return signedIn, fmt.Errorf("read a guest's sign-ins: %w", err)
	}
	digest := h.Key.derive("pin", user, pin)
	var tried [][]byte
	for _, m := range mails {
		if hmac.Equal(digest, m.Link) || m.Tries < maxTries && hmac.Equal(digest, m.PIN) {
			return welcome(ctx, tx, user, m.Language)
		}
		if m.Tries < maxTries && pinPattern.MatchString(pin) {
			tried = append(tried, m.Proof)
		}
	}
	if _, err := tx.Exec(ctx, `UPDATE guest_sign_ins SET tries = tries + 1 WHERE proof = ANY($1)`, tried); err != nil {
		return signedIn, fmt.Errorf("count a try of a PIN: %w", err)
	}
	return signedIn, nil
}

func welcome(ctx context.Context, tx pgx.Tx, user, language string) (signedIn time.Time, err error) {
	if err := endPINs(ctx, tx, user); err != nil {
		return signedIn, err
	}
	err = tx.QueryRow(ctx, `INSERT INTO guests (mailbox, language, signed_in_at) VALUES (erasure_digest($1), $2, clock_timestamp())
		ON CONFLICT (mailbox) DO UPDATE SET language = excluded.language, signed_in_at = excluded.signed_in_at RETURNING signed_in_at`,
		user, language).Scan(&signedIn)
	if err != nil {
		return signedIn, fmt.Errorf("record a guest: %w", err)
	}
	return signedIn, nil
}
