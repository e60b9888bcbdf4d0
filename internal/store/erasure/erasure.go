// Package erasure says whose ids are to go, for each package that stores some. A record that
// must stay gets an alias, which is random, and the same throughout one erasure.
//
// All that is kept of the id is a keyed digest. By it the alias is found again when the id comes
// back, so that an erasure resets no limit.
package erasure

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/wire"
)

const (
	aliasPrefix  = "erased:"
	aliasDigits  = 24
	aliasPattern = `^erased:[0-9a-f]{24}$`
)

// Subject is one user everywhere, or all users of one coupon.
type Subject struct {
	User, Coupon string // one of them is set
	salt         string // never stored
}

// OfUser returns the subject that is one user.
func OfUser(user string) Subject { return Subject{User: user, salt: rand.Text()} }

// OfCoupon returns the subject that is a coupon's users.
func OfCoupon(coupon string) Subject { return Subject{Coupon: coupon, salt: rand.Text()} }

// IsAlias reports whether a user id is one that an erasure has given.
func IsAlias(user string) bool {
	return len(user) == len(aliasPrefix)+aliasDigits && strings.HasPrefix(user, aliasPrefix)
}

// Rename returns a user's alias if the subject covers them in that coupon, or else their id.
func (s Subject) Rename(coupon, user string) string {
	if s.User != "" && user != s.User || s.Coupon != "" && coupon != s.Coupon {
		return user
	}
	sum := sha256.Sum256([]byte(s.salt + user))
	return aliasPrefix + hex.EncodeToString(sum[:])[:aliasDigits]
}

// Exec runs statements in which {covered} is the condition for a row of the subject's, and {alias} is what Rename
// makes of its user_id. It returns how many rows the last one changed.
func (s Subject) Exec(ctx context.Context, tx pgx.Tx, statements ...string) (rows int64, err error) {
	covered := `user_id = @subject`
	if s.User == "" {
		covered = `coupon_id = @subject`
	}
	alias := fmt.Sprintf(`'%s' || left(encode(sha256(convert_to(@salt || user_id, 'UTF8')), 'hex'), %d)`, aliasPrefix, aliasDigits)
	fill := strings.NewReplacer("{covered}", covered, "{alias}", alias)
	for _, statement := range statements {
		tag, err := tx.Exec(ctx, fill.Replace(statement), pgx.NamedArgs{"subject": s.User + s.Coupon, "salt": s.salt})
		if err != nil {
			return 0, fmt.Errorf("erase users' ids: %w", err)
		}
		rows = tag.RowsAffected()
	}
	return rows, nil
}

// Rewrite passes rewrite each value of a column of bytes that may hold the subject, and stores what differs. The table needs an id.
func (s Subject) Rewrite(ctx context.Context, tx pgx.Tx, table, column, kindColumn string, rewrite func(kind string, value []byte) []byte) error {
	const step = 64
	name := s.User + s.Coupon
	// The id is looked for as a whole value: behind its length, as a field of JSON, or alone.
	packed, field := wire.AppendString(nil, 1, name), Field("user_id", name)
	if s.User == "" {
		field = Field("coupon_id", name)
	}
	for after := int64(0); ; {
		rows, _ := tx.Query(ctx, fmt.Sprintf(`SELECT id, %s, %s FROM %s WHERE id > $1
			AND (position($2 IN %[2]s) > 0 OR position($3 IN %[2]s) > 0 OR %[2]s = $4)
			ORDER BY id LIMIT $5`, kindColumn, column, table), after, packed, field, []byte(name), step)
		found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
			ID    int64
			Kind  string
			Value []byte
		}])
		if err != nil || len(found) == 0 {
			return err
		}
		var updates pgx.Batch
		for _, row := range found {
			if value := rewrite(row.Kind, row.Value); !bytes.Equal(value, row.Value) {
				updates.Queue(fmt.Sprintf(`UPDATE %s SET %s = $2 WHERE id = $1`, table, column), row.ID, value)
			}
			after = row.ID
		}
		if err := tx.SendBatch(ctx, &updates).Close(); err != nil {
			return fmt.Errorf("erase users' ids in %s: %w", table, err)
		}
	}
}

// Field returns a field of text as encoding/json writes it.
func Field(name, value string) []byte {
	quoted, _ := json.Marshal(value) //nolint:errchkjson // a string
	return fmt.Appendf(nil, "%q:%s", name, quoted)
}
