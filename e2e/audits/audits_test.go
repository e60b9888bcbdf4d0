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

// shelve puts a run into a shard's stock, and counts it.
func (s sale) shelve(shard int, first, count int64, codes ...string) {
	run := wire.AppendInt(wire.AppendInt(nil, 6, first), 6, count)
	for _, code := range codes {
		run = wire.AppendString(run, 2, code)
	}
	into := stock.Shard{Coupon: s.id, Index: shard}
	s.redis("ZADD", into.Stock(), first, run)
	s.redis("HINCRBY", into.Meta(), "available", count)
}

// unshelve takes a run of count units out of the first shard's stock and its count.
func (s sale) unshelve(first, count int64) {
	s.redis("ZREMRANGEBYSCORE", s.shard.Stock(), first, first+count-1)
	s.redis("HINCRBY", s.shard.Meta(), "available", -count)
}

func (s sale) holders(user string) string {
	value, _ := s.redis("HGET", s.shard.Holders(), user).Text()
	return value
}
