package audience

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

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
	rows, _ := db.Query(ctx, `SELECT a.id, m.user_id FROM audiences a,
		LATERAL (SELECT user_id FROM audience_members WHERE audience_id = a.id AND `+spells("$1")+` OFFSET 0) m`, user)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[spelling])
	if err != nil {
		return nil, fmt.Errorf("look for a guest's address in lists: %w", err)
	}
	return found, nil
}
