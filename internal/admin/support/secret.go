package support

import (
	"context"
	"errors"
	"regexp"

	"doorbuster/internal/coupon"
	"doorbuster/internal/store/crypt"
)

// shortNumber matches the texts that may well be a code by chance, and at the same time a user's id or an order's number.
var shortNumber = regexp.MustCompile(`^\s*#?\d{1,11}\s*$`)

// isSealedCode reports whether a text is a code that PostgreSQL must not see. To look for a user or an order of that name would
// send it there as an argument, which the server may log.
func (d *Desk) isSealedCode(ctx context.Context, text string) (bool, error) {
	state, err := crypt.Read(ctx, d.DB)
	if err != nil || state.Current().Plain() || shortNumber.MatchString(text) {
		return false, err
	}
	_, err = coupon.FindCode(ctx, d.DB, text)
	if errors.Is(err, coupon.ErrNoCode) {
		return false, nil
	}
	return err == nil, err
}
