package store

import (
	"context"
	"fmt"

	"doorbuster/internal/kit/problem"
)

var errSequenceRights = problem.New(problem.Forbidden,
	"Doorbuster's role in PostgreSQL may not move sequences; grant it UPDATE on the schema's sequences, and try again")

// SkipSequences moves each of Doorbuster's sequences ahead by n.
func SkipSequences(ctx context.Context, db Querier, n int64) error {
	names, err := ownRelations()
	if err != nil {
		return err
	}
	_, err = db.Exec(ctx, ownObjects+` SELECT setval(oid, nextval(oid) + $2) FROM own WHERE relkind = 'S'`, names, n)
	if SQLState(err) == noPrivilege {
		return errSequenceRights
	}
	if err != nil {
		return fmt.Errorf("move the sequences ahead: %w", err)
	}
	return nil
}
