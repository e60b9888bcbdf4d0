package privacy

import (
	"context"
	"strings"

	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/store/erasure"
)

// Resolve returns the user whom staff mean by a text. That is a guest if the text is another form of their
// address, unless the shop has, or had, a user with exactly that id. Otherwise it is the text itself.
func (o *Officer) Resolve(ctx context.Context, who auth.Actor, text string) (user string, err error) {
	mailbox := normalForm(text)
	if mailbox == text {
		return text, nil
	}
	if is, err := guest.Is(ctx, o.DB, mailbox); err != nil || !is {
		return text, err
	}
	if !isUserID(text) {
		return mailbox, nil
	}
	if erased, err := erasure.WasErased(ctx, o.DB, text); err != nil || erased {
		return text, err
	}
	stored, err := o.collect(ctx, who, text)
	if stored.Audiences = nil; err != nil || !stored.isEmpty() { // a list that has this form of the address has the guest
		return text, err
	}
	return mailbox, nil
}

// normalForm returns the mailbox that a text spells, or the text itself if it is no address.
func normalForm(text string) string {
	if mailbox, err := auth.Mailbox(text); err == nil {
		return mailbox
	}
	return text
}

func isUserID(text string) bool { return auth.CheckUser(text) == nil }

// Find is the desk's, but it knows a guest by any form of their address, and also before they have claimed anything.
func (o *Officer) Find(ctx context.Context, who auth.Actor, text string) (found support.Found, err error) {
	user, err := o.Resolve(ctx, who, text)
	if err != nil {
		return found, err
	}
	if found, err = o.Desk.Find(ctx, who, user); err != nil || found.User != nil || who.Coupons.Narrow() {
		return found, err
	}
	// Only an address can name a guest. Any other text may be a code, which must not be sent to PostgreSQL.
	if !isUserID(user) || !strings.Contains(user, "@") {
		return found, nil
	}
	record, err := guest.RecordOf(ctx, o.DB, user)
	if record != nil {
		found.User = &support.Shopper{User: user, Balance: new(int64), Audiences: []string{}, Entries: []entry.Entry{}}
	}
	return found, err
}
