// Package audits tests the audit, the doctor and the metrics against running installations.
package audits

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/kit/wire"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// sale is a coupon whose servers a test may damage.
type sale struct {
	*rig.Site
	t     *testing.T
	api   *rig.API
	id    string
	shard stock.Shard // the first
}

func newSale(t *testing.T, site *rig.Site, api *rig.API, id, fields string, units int) sale {
	t.Helper()
	api.Sale(id, fields, units)
	return sale{Site: site, t: t, api: api, id: id, shard: stock.Shard{Coupon: id}}
}

func (s sale) path(rest string) string { return "/v1/admin/coupons/" + s.id + rest }

func (s sale) audit() audit.Report {
	s.t.Helper()
	answer := s.api.Admin().Get(s.path("/audit")).Want(http.StatusOK)
	if strings.Contains(string(answer.Body), strings.ToUpper(s.id)+"-") {
		s.t.Errorf("the report shows a code: %v", answer)
	}
	return rig.As[audit.Report](answer)
}

// want audits the coupon, and compares its findings with ones such as "missing 7 ann".
func (s sale) want(findings ...string) audit.Report {
	s.t.Helper()
	report := s.audit()
	var got []string
	for _, f := range report.Findings {
		text := string(f.Kind)
		if f.Unit != nil {
			text += fmt.Sprint(" ", *f.Unit)
		}
		got = append(got, strings.TrimSpace(text+" "+f.User))
	}
	slices.Sort(got)
	slices.Sort(findings)
	if !slices.Equal(got, findings) || report.OK != (len(findings) == 0) || len(report.Unchecked) > 0 {
		s.t.Errorf("%s: want %q, got %q in %+v", s.id, findings, got, report)
	}
	return report
}

func (s sale) redis(args ...any) *redis.Cmd {
	s.t.Helper()
	cmd := s.Redis.Client.Do(s.t.Context(), args...)
	if cmd.Err() != nil {
		s.t.Fatal(cmd.Err())
	}
	return cmd
}

// sql runs a statement whose $1 is the coupon.
func (s sale) sql(statement string) {
	s.t.Helper()
	if tag, err := s.DB.Pool.Exec(s.t.Context(), statement, s.id); err != nil || tag.RowsAffected() == 0 {
		s.t.Fatalf("%s: %v, %v", statement, tag, err)
	}
}

func (s sale) code(unit int64) string { return fmt.Sprint(strings.ToUpper(s.id), "-", unit) }

// head returns a shard's packed head.
func (s sale) head(shard stock.Shard) []byte {
	packed, _ := s.redis("GET", shard.Head()).Text()
	return []byte(packed)
}

// These are the places of a head's fields.
const (
	serverAt    = 1
	opAt        = 29
	availableAt = 41
	claimedAt   = 47
	leftAt      = 59
	soldOutAt   = 73
)

// add changes one of the counters in a shard's head.
func (s sale) add(shard stock.Shard, at int, change int64) {
	was := wire.NewReader(string(s.head(shard)[at:])).Int(6)
	s.redis("SETRANGE", shard.Head(), at, wire.AppendInt(nil, 6, was+change))
}

// shelve puts a span into a shard's stock, and counts it.
func (s sale) shelve(shard int, first, count int64) {
	into := stock.Shard{Coupon: s.id, Index: shard}
	s.redis("ZADD", into.Stock(), first, wire.AppendInt(wire.AppendInt(nil, 6, first), 6, count))
	s.add(into, availableAt, count)
}

// unshelve takes units out of the first shard's stock and its count. No claim may be under way.
func (s sale) unshelve(first, count int64) {
	own := stock.ParseHead(string(s.head(s.shard))).Span
	spans := []stock.Span{own}
	members, _ := s.redis("ZRANGE", s.shard.Stock(), 0, -1).StringSlice()
	for _, member := range members {
		r := wire.NewReader(member)
		spans = append(spans, stock.Span{First: r.Int(6), Count: r.Int(6)})
	}
	s.redis("DEL", s.shard.Stock())
	s.add(s.shard, leftAt, -own.Count)
	s.add(s.shard, availableAt, -stock.Units(spans))
	for _, span := range stock.Subtract(stock.Merge(spans), []stock.Span{{First: first, Count: count}}) {
		s.shelve(0, span.First, span.Count)
	}
}

func (s sale) holders(user string) string {
	value, _ := s.redis("HGET", s.shard.Holders(), user).Text()
	return value
}
