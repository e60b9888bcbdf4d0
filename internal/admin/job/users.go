package job

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/audience"
)

// usersOf returns the users whom a list means for a coupon, in order and each once.
//
// A list has e-mail addresses in lower case, and means a guest by any form of their address. An address therefore stands for those
// who have a claim or an entry under one of these forms. If nobody has, it stands for the guest, or else for itself.
func usersOf(ctx context.Context, tx pgx.Tx, of *coupon.Coupon, list string) ([]string, error) {
	members, err := audience.Members(ctx, tx, list, maxUsers)
	if err != nil {
		return nil, err
	}
	var users []string
	guests := make(map[string]string)  // by address
	known := make(map[string][]string) // by each form that the list means, the users who have it
	for _, member := range members {
		if strings.Contains(member, "@") {
			guest := guestOf(of, member)
			guests[member], known[member], known[guest] = guest, nil, nil
		} else {
			users = append(users, member)
		}
	}
	if len(guests) > 0 {
		if err := findForms(ctx, tx, of.ID, known); err != nil {
			return nil, err
		}
	}
	for address, guest := range guests {
		if len(known[address])+len(known[guest]) == 0 {
			users = append(users, guest)
		}
		users = append(append(users, known[address]...), known[guest]...)
	}
	slices.Sort(users)
	return slices.Compact(users), nil
}

// guestOf returns the id under which a guest with that address claims a coupon, or the address if no guest can.
func guestOf(of *coupon.Coupon, address string) string {
	if !of.Guests {
		return address
	}
	if mailbox, err := auth.Mailbox(address); err == nil {
		return mailbox
	}
	return address
}

// findForms adds to each address in known the users of the coupon whose ids differ from it at most in their letter case.
func findForms(ctx context.Context, tx pgx.Tx, couponID string, known map[string][]string) error {
	visit := func(user string) {
		address := strings.ToLower(user)
		if forms, meant := known[address]; meant && !slices.Contains(forms, user) {
			known[address] = append(forms, user)
		}
	}
	if err := ledger.EachMailUser(ctx, tx, couponID, visit); err != nil {
		return err
	}
	return entry.EachMailUser(ctx, tx, couponID, visit)
}
