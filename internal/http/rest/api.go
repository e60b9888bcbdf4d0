// Package rest is the JSON API. Handlers parse, call one use case and respond;
// they hold no SQL and no Redis. The OpenAPI description is made from them.
package rest

import (
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"doorbuster/internal/admin"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/fleet"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/line"
	"doorbuster/internal/sale/order"
)

// Config names the use cases behind the routes.
type Config struct {
	Guard      *Guard
	Eras       *era.Watch
	Log        *slog.Logger
	PathPrefix string // under which a proxy serves the API

	// For shoppers.
	Catalog   *catalog.Catalog
	Claimer   *claim.Claimer
	Wallet    *claim.Wallet
	Entries   *line.Entries
	Inbox     *notify.Inbox
	Streams   *notify.Streams
	Tickets   notify.Tickets
	Discovery Discovery
	Guests    Guests

	// For the shop's backend.
	Orders *order.Processor
	Bank   *points.Bank
	Issuer *idgen.Issuer

	// For staff.
	Coupons  admin.Coupons
	Batches  admin.Batches
	Lists    *admin.Lists
	Points   admin.Points
	Reader   admin.Reader
	Repeats  admin.Repeats
	Reporter *report.Reporter
	Desk     *support.Desk
	Jobs     *job.Office
	Outbox   mail.Outbox
	Privacy  *privacy.Officer
	Webhooks *webhook.Registry

	// For whoever runs the installation.
	Keys    admin.Keys
	Upkeep  admin.Upkeep
	Auditor *audit.Auditor
	Doctor  doctor.Installation
	Resumer *resume.Resumer
	Member  *fleet.Member
}

type api struct {
	Config
	router chi.Router
	huma   huma.API
}

// Mount adds every route of the API to router.
func Mount(router chi.Router, config Config) {
	a, described := &api{Config: config, router: router}, describe()
	described.Transformers = append(described.Transformers, explainToStaff, encodeAhead)
	described.Formats = map[string]huma.Format{"application/json": encodedFormat, "json": encodedFormat}
	a.huma = humachi.New(router, described)
	a.claimRoutes()
	a.guestRoutes()
	a.statusRoutes()
	a.walletRoutes()
	a.entryRoutes()
	a.couponRoutes()
	a.batchRoutes()
	a.ledgerRoutes()
	a.supportRoutes()
	a.jobRoutes()
	a.mailRoutes()
	a.privacyRoutes()
	a.upkeepRoutes()
	a.keyRoutes()
	a.idRoutes()
	a.quanRoutes()
	a.orderRoutes()
	a.noticeRoutes()
	a.auditRoutes()
	a.recordRoutes()
	a.discoverRoutes()
	a.completeDescription()
}

var prefixPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// ValidPrefix reports whether a proxy could serve the API under that path. It may be empty.
func ValidPrefix(prefix string) bool { return prefixPattern.MatchString(prefix) }

func (a *api) prefixOf(r *http.Request) string {
	if told := strings.TrimSuffix(r.Header.Get("X-Forwarded-Prefix"), "/"); a.PathPrefix == "" && ValidPrefix(told) {
		return told
	}
	return a.PathPrefix
}
