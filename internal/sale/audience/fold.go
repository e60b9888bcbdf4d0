package audience

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// memberOf returns a user's id as lists have it: an e-mail address in lower case, and any other id as it is.
func memberOf(user string) string {
	if strings.Contains(user, "@") {
		return strings.ToLower(user)
	}
	return user
}

// Fold puts in lower case the e-mail addresses of a list that was stored as it came, and returns its new version.
func Fold(ctx context.Context, tx pgx.Tx, list string) (version int64, err error) {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return 0, err
	}
	for bucket := range buckets {
		if err := foldBucket(ctx, tx, list, bucket); err != nil {
			return 0, fmt.Errorf("fold the addresses of list %s: %w", list, err)
		}
	}
	err = tx.QueryRow(ctx, `UPDATE audiences SET version = version + 1,
		size = (SELECT count(*) FROM audience_members WHERE audience_id = $1 AND NOT `+isTrace+`) WHERE id = $1 RETURNING version`, list).Scan(&version)
	if err != nil {
		return 0, fmt.Errorf("count list %s: %w", list, err)
	}
	return version, nil
}

func foldBucket(ctx context.Context, tx pgx.Tx, list string, bucket int) error {
	var stored, users, members []string
	var homes []int
	err := tx.QueryRow(ctx, `SELECT ARRAY(SELECT user_id FROM audience_members WHERE audience_id = $1 AND bucket = $2)`, list, bucket).Scan(&stored)
	if err != nil {
		return err
	}
	for _, user := range stored {
		if member := memberOf(user); member != user {
			users, members, homes = append(users, user), append(members, member), append(homes, bucketOf(member))
		}
	}
	_, err = tx.Exec(ctx, `WITH gone AS (DELETE FROM audience_members WHERE audience_id = $1 AND bucket = $2 AND user_id IN (SELECT unnest($3::text[])))
		INSERT INTO audience_members (audience_id, bucket, user_id) SELECT $1, * FROM unnest($4::int[], $5::text[]) ON CONFLICT DO NOTHING`,
		list, bucket, users, homes, members)
	return err
}
