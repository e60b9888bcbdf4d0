// Package guest signs in shoppers who have no account, by a PIN that is mailed to their address.
//
// A proof of work and a PIN are each good once, because PostgreSQL decides that and Redis has no
// part in it. The package stores no address, PIN or link, but only their keyed digests.
// A guest's token is checked in memory, so it costs a claim no query.
package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// pruneStep is the most rows that one pass removes from a table.
const pruneStep = 5000

// Record is what is stored about a guest.
type Record struct {
	Language   string    `json:"language" doc:"That of their mails."`
	SignedInAt time.Time `json:"signed_in_at" doc:"The last time."`
}

// RecordOf returns nil for a user who is no guest.
func RecordOf(ctx context.Context, db store.Querier, user string) (*Record, error) {
	rows, _ := db.Query(ctx, `SELECT language, signed_in_at FROM guests WHERE mailbox = erasure_digest($1)`, user)
	record, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[Record])
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("read a guest: %w", err)
	}
	return record, nil
}

// Is reports whether a user is a guest, or was one until a recent erasure.
func Is(ctx context.Context, db store.Querier, user string) (is bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM guests WHERE mailbox = digest)
		OR EXISTS (SELECT FROM guest_sign_outs WHERE mailbox = digest AND was_guest) FROM erasure_digest($1) AS digest`, user).Scan(&is)
	if err != nil {
		return false, fmt.Errorf("look for a guest: %w", err)
	}
	return is, nil
}

// Languages returns the language in which each user last signed in. It leaves out those who are no guests.
func Languages(ctx context.Context, db store.Querier, users []string) (languages map[string]string, err error) {
	err = db.QueryRow(ctx, `SELECT json_object_agg(who, language)
		FROM unnest($1::text[]) AS who, LATERAL erasure_digest(who) AS digest JOIN guests ON mailbox = digest`, users).Scan(&languages)
	if err != nil {
		return nil, fmt.Errorf("read guests' languages: %w", err)
	}
	return languages, nil
}

// Pruner removes what is past its time.
type Pruner struct {
	DB store.Querier
	// Retention is how long a guest is remembered after their last token has expired. Zero is for ever.
	Retention time.Duration
}

// Pass removes some rows of each table.
func (p Pruner) Pass(ctx context.Context) (more bool, err error) {
	type table struct {
		name, key, time string
		age             time.Duration
	}
	tables := []table{{"guest_sign_ins", "proof", "created_at", day}, {"guest_sign_outs", "mailbox", "signed_out_at", TokenLife + day}}
	if p.Retention > 0 {
		tables = append(tables, table{"guests", "mailbox", "signed_in_at", TokenLife + p.Retention})
	}
	for _, t := range tables {
		tag, err := p.DB.Exec(ctx, fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s IN (
			SELECT %[2]s FROM %[1]s WHERE %[3]s < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED)`, t.name, t.key, t.time), t.age, pruneStep)
		if err != nil {
			return false, fmt.Errorf("prune %s: %w", t.name, err)
		}
		more = more || tag.RowsAffected() == pruneStep
	}
	return more, nil
}
