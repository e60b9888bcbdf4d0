package idgen

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/problem"
)

// The ordered ids are cut into windows. The instance that opens a window fixes
// its stride, and each of its slots goes to one instance, once.
const (
	windowSize = 1 << 16
	endWindow  = (1<<53 - orderedFloor) / windowSize
)

// A span is what is left of one slot of one window: next, next + stride, and so
// on below end. The zero span is spent.
type span struct{ next, stride, end int64 }

// skipPast drops the ids up to and including id.
func (s *span) skipPast(id int64) {
	switch {
	case id >= s.end:
		s.next = s.end
	case id >= s.next:
		s.next += ((id-s.next)/s.stride + 1) * s.stride
	}
}

// ordered issues one namespace's ordered ids, to one caller at a time.
type ordered struct {
	db        *pgxpool.Pool
	namespace string
	span      span
	last      int64 // a new slot can lie in the old window, below this id
}

// issue returns count rising ids, above after and above all that it has issued.
// A call that fails changes nothing here, so a refused after costs no ids.
func (o *ordered) issue(ctx context.Context, slot fleet.Slot, count int, after int64) ([]int64, error) {
	ids := make([]int64, 0, count)
	s, last := o.span, max(o.last, after)
	for len(ids) < count {
		s.skipPast(last)
		if s.next < s.end {
			last, s.next = s.next, s.next+s.stride
			ids = append(ids, last)
			continue
		}
		var err error
		s, err = o.reserveSpan(ctx, slot, after)
		if err != nil {
			return nil, err
		}
	}
	o.span, o.last = s, last
	return ids, nil
}

// reserveSpan takes the slot in the newest window if it is free there, and
// otherwise opens the next window. Instances that disagree about their slots
// therefore waste ids, but never share one.
func (o *ordered) reserveSpan(ctx context.Context, slot fleet.Slot, after int64) (span, error) {
	var window, stride int64
	err := reserve(ctx, o.db, []any{&window, &stride}, `
		INSERT INTO id_windows AS w (namespace, newest, stride, taken) SELECT $1, id_floor, $3, ARRAY[$2::integer] FROM installation
		ON CONFLICT (namespace) DO UPDATE SET (newest, stride, taken) = (
			SELECT CASE WHEN free THEN w.newest ELSE w.newest + 1 END,
			       CASE WHEN free THEN w.stride ELSE excluded.stride END,
			       CASE WHEN free THEN w.taken || excluded.taken ELSE excluded.taken END
			FROM (SELECT $2 < w.stride AND $2 <> ALL (w.taken)) AS slot (free))
		WHERE w.newest >= $4
		RETURNING newest, stride`, o.namespace, slot.Number, slot.Stride, (after-orderedFloor)/windowSize)
	switch {
	case err != nil:
		return span{}, fmt.Errorf("reserve ordered ids: %w", err)
	case stride == 0: // no row: after lies in a window that nobody has opened
		return span{}, problem.New(problem.Invalid,
			"after is %d, beyond every id of namespace %q; pass the highest id that you were given", after, o.namespace)
	case window >= endWindow:
		return span{}, problem.New(problem.WrongState, "namespace %q has no ordered ids left; use another", o.namespace)
	}
	start := orderedFloor + window*windowSize
	return span{next: start + int64(slot.Number), stride: stride, end: start + windowSize}, nil
}
