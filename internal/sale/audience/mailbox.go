package audience

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/net/idna"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/store"
)

// A member whose address is not in its normal form is a spelling of a mailbox. The copy in Redis has that mailbox too,
// behind a character that no user's id has. Only guests are looked for there, so to a shop's own tokens each spelling stays a user of its own.
const (
	mailboxPrefix = "\x02"
	isSpelling    = `mailbox_of(user_id) <> user_id`
)

// spells is the condition for the spellings of the mailbox in a parameter. It is what the index on them can answer.
func spells(parameter string) string {
	return isSpelling + ` AND mailbox_bucket(mailbox_of(user_id)) = mailbox_bucket(` + parameter + `) AND mailbox_of(user_id) = ` + parameter
}

// inOwnLetters returns a mailbox whose domain is in the xn-- form as people write it, and any other mailbox as it is.
func inOwnLetters(mailbox string) string {
	local, domain, _ := strings.Cut(mailbox, "@")
	if !strings.Contains(domain, "xn--") {
		return mailbox
	}
	written, err := idna.Lookup.ToUnicode(domain)
	if err != nil {
		return mailbox
	}
	return local + "@" + written
}

// guestNames returns the names under which the copy of a list may have a guest.
func guestNames(mailbox string) names {
	n := names{mailbox, mailboxPrefix + mailbox}
	if written := inOwnLetters(mailbox); written != mailbox {
		n[2], n[3] = written, mailboxPrefix+written
	}
	return n
}

// spelling is one member of one list.
type spelling struct{ List, Member string }

// spellingsOf returns the other forms in which lists have a guest's address. It returns none for any other user.
func spellingsOf(ctx context.Context, db store.Querier, user string) ([]spelling, error) {
	if !strings.Contains(user, "@") {
		return nil, nil
	}
	if is, err := guest.Is(ctx, db, user); err != nil || !is {
		return nil, err
	}
	written := inOwnLetters(user)
	rows, _ := db.Query(ctx, `SELECT a.id, m.user_id FROM audiences a, LATERAL (
		SELECT user_id FROM audience_members WHERE audience_id = a.id AND `+spells("$1")+`
		UNION SELECT user_id FROM audience_members WHERE audience_id = a.id AND `+spells("$2")+`
		UNION SELECT user_id FROM audience_members WHERE audience_id = a.id AND bucket = $3 AND user_id = $2 AND $1 <> $2
	) m`, user, written, bucketOf(written))
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[spelling])
	if err != nil {
		return nil, fmt.Errorf("look for a guest's address in lists: %w", err)
	}
	return found, nil
}
