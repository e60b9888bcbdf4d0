package discover

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/store"
)

const monthLayout = "2006-01"

// Card is a user's check-ins in one month.
type Card struct {
	Today     string `json:"today" format:"date" doc:"In the shop's time zone."`
	CheckedIn bool   `json:"checked_in" doc:"Whether the user has checked in today."`
	Streak    int    `json:"streak" doc:"Days in a row, up to today or yesterday."`
	Points    int64  `json:"points" doc:"What a check-in earns."`
	Month     string `json:"month" example:"2027-03"`
	Days      []int  `json:"days" nullable:"false" doc:"The days of that month with a check-in."`
}

// CheckIns lets a user check in once a day. PostgreSQL decides that, and Redis
// keeps a bitmap of each month.
type CheckIns struct {
	DB       *pgxpool.Pool
	Redis    *store.Redis
	Calendar Calendar
	Points   int64 // earned by each check-in
}

// marks is a month's bitmap. Counting from the top as Redis does, bit n is day n,
// and bit 0 says that it has all that PostgreSQL had. Bits are only ever set, so
// a copy that races with a check-in loses nothing.
type marks uint32

const wholeMonth marks = 1 << 31

func markOf(dayOfMonth int) marks { return wholeMonth >> dayOfMonth }

func (m marks) has(dayOfMonth int) bool { return m&markOf(dayOfMonth) != 0 }

func marksKey(user string, first day) string {
	return keyPrefix + "check-ins:" + first.date().Format(monthLayout) + ":" + user
}

// CheckIn marks today, and reports whether this call was the first to.
func (c CheckIns) CheckIn(ctx context.Context, user string) (card Card, first bool, err error) {
	today := c.Calendar.today()
	err = store.Tx(ctx, c.DB, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `INSERT INTO check_ins (user_id, day) VALUES ($1, $2) ON CONFLICT DO NOTHING`, user, today.date())
		first = tag.RowsAffected() > 0
		if err != nil || !first || c.Points == 0 {
			return err
		}
		return points.AwardCheckIn(ctx, tx, user, today.String(), c.Points)
	})
	if err != nil {
		return card, false, fmt.Errorf("record a check-in: %w", err)
	}
	// A repeat marks the day again, which mends a first call that failed here.
	if err := c.mark(ctx, marksKey(user, today.firstOfMonth()), markOf(today.date().Day())); err != nil {
		return card, false, err
	}
	card, err = c.card(ctx, user, today, today.firstOfMonth())
	return card, first, err
}

// Card returns a month, written like 2027-03. An empty one means this month.
func (c CheckIns) Card(ctx context.Context, user, month string) (Card, error) {
	today := c.Calendar.today()
	if month == "" {
		return c.card(ctx, user, today, today.firstOfMonth())
	}
	first, err := time.Parse(monthLayout, month)
	if err != nil {
		return Card{}, problem.New(problem.Invalid, "month must be written like 2027-03")
	}
	return c.card(ctx, user, today, dayOn(first.Date()))
}

func (c CheckIns) card(ctx context.Context, user string, today, first day) (Card, error) {
	h := history{CheckIns: c, user: user, months: make(map[day]marks)}
	card := Card{
		Today: today.String(), CheckedIn: h.has(ctx, today), Points: c.Points,
		Month: first.date().Format(monthLayout), Days: []int{},
	}
	for d := first; d <= today && d.firstOfMonth() == first; d++ {
		if h.has(ctx, d) {
			card.Days = append(card.Days, d.date().Day())
		}
	}
	for h.has(ctx, today-1-day(card.Streak)) {
		card.Streak++
	}
	if card.CheckedIn {
		card.Streak++
	}
	return card, h.err
}

// history reads a user's months as they are needed. After a failure it has no more days.
type history struct {
	CheckIns
	user   string
	months map[day]marks
	err    error
}

func (h *history) has(ctx context.Context, d day) bool {
	first := d.firstOfMonth()
	if _, known := h.months[first]; !known && h.err == nil {
		h.months[first], h.err = h.month(ctx, h.user, first)
	}
	return h.months[first].has(d.date().Day())
}

// month answers from Redis if that has it whole, and else from PostgreSQL.
func (c CheckIns) month(ctx context.Context, user string, first day) (marks, error) {
	key := marksKey(user, first)
	copied, redisErr := c.Redis.BitFieldRO(ctx, key, "u32", 0).Result()
	if redisErr == nil && marks(copied[0])&wholeMonth != 0 {
		return marks(copied[0]), nil
	}
	var days []int
	err := c.DB.QueryRow(ctx, `SELECT ARRAY(SELECT day - $2 + 1 FROM check_ins
		WHERE user_id = $1 AND day >= $2 AND day < $2 + interval '1 month')`, user, first.date()).Scan(&days)
	if err != nil {
		return 0, fmt.Errorf("read check-ins: %w", err)
	}
	month := wholeMonth
	for _, d := range days {
		month |= markOf(d)
	}
	if redisErr == nil {
		_ = c.mark(ctx, key, month) // the next read tries again
	}
	return month, nil
}

// mark sets bits in a bitmap, and clears none.
func (c CheckIns) mark(ctx context.Context, key string, bits marks) error {
	var sets []any
	for i := range 32 {
		if bits.has(i) {
			sets = append(sets, "SET", "u1", i, 1)
		}
	}
	pipe := c.Redis.TxPipeline()
	pipe.BitField(ctx, key, sets...)
	pipe.Expire(ctx, key, copyLife)
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("mark a check-in: %w", err)
	}
	return nil
}
