package feed

import (
	"context"
	"time"

	"doorbuster/internal/store"
)

const tailTimeout = 5 * time.Second

// Tail follows the feed for the listeners of one process, from the moment it
// was made. Its position is kept in memory only.
type Tail struct {
	db        store.Querier
	position  int64
	listeners []func(Row)
}

// NewTail starts at the feed's head. Listeners are called in order, on the
// goroutine that calls Pass, and must not block.
func NewTail(ctx context.Context, db store.Querier, listeners ...func(Row)) (*Tail, error) {
	head, err := Head(ctx, db)
	if err != nil {
		return nil, err
	}
	return &Tail{db: db, position: head, listeners: listeners}, nil
}

// Pass hands the next page to the listeners.
func (t *Tail) Pass(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	page, err := Read(ctx, t.db, t.position)
	for _, row := range page {
		for _, listen := range t.listeners {
			listen(row)
		}
		t.position = row.Position
	}
	return len(page) == PageSize, err
}
