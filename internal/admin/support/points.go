package support

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger/points"
)

const (
	pointsAction = "points.adjust"
	// staffRef starts the reference of a movement that staff have made.
	staffRef = "support:"
	// logLag is how long after the start of its transaction a movement's action is looked for.
	logLag = time.Minute
)

func pointsDetail(amount int64) string { return fmt.Sprintf("%+d points", amount) }

// Statement returns a user's balance and history, and says who of the staff changed it and why.
func (d *Desk) Statement(ctx context.Context, user string, req page.Request) (points.Statement, error) {
	s, err := d.Bank.Statement(ctx, user, req)
	if err != nil || len(s.Items) == 0 {
		return s, err
	}
	oldest, newest := s.Items[len(s.Items)-1].CreatedAt, s.Items[0].CreatedAt
	actions, err := actionlog.OfUser(ctx, d.DB, user, pointsAction, oldest.Add(-logLag), newest.Add(logLag))
	if err != nil {
		return s, err
	}
	// A user's movements take turns, and each is logged in its turn, so both lists have the same order.
	for i, m := range slices.Backward(s.Items) {
		start := pointsDetail(m.Amount) + ": "
		at := slices.IndexFunc(actions, func(a actionlog.Action) bool {
			return strings.HasPrefix(a.Detail, start) && !a.At.Before(m.CreatedAt) && a.At.Sub(m.CreatedAt) < logLag
		})
		if at >= 0 && strings.HasPrefix(m.Ref, staffRef) {
			s.Items[i].By, s.Items[i].Reason = actions[at].Actor, strings.TrimPrefix(actions[at].Detail, start)
			actions = actions[at+1:]
		}
	}
	return s, nil
}
