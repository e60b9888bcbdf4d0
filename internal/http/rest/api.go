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
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/fleet"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/line"
)

// Config names the use cases behind the routes.
type Config struct {
	Guard    *Guard
	Claimer  *claim.Claimer
	Wallet   *claim.Wallet
	Entries  *line.Entries
	Catalog  *catalog.Catalog
	Operator *admin.Operator
	Desk     *support.Desk
	Privacy  *privacy.Officer
	Resumer  *resume.Resumer
	Issuer   *idgen.Issuer
	Member   *fleet.Member
	Log      *slog.Logger

	PathPrefix string // under which a proxy serves the API

	Orders    Orders
	Notices   Notices
	Audits    Audits
	Records   Records
	Discovery Discovery
}

type api struct {
	Config
	router chi.Router
	huma   huma.API
}

// Mount adds every route of the API to router.
func Mount(router chi.Router, config Config) {
	a, described := &api{Config: config, router: router}, describe()
	described.Transformers = append(described.Transformers, a.codeForStaff, encodeAhead)
	described.Formats = map[string]huma.Format{"application/json": encodedFormat, "json": encodedFormat}
	a.huma = humachi.New(router, described)
	a.claimRoutes()
	a.statusRoutes()
	a.walletRoutes()
	a.entryRoutes()
	a.couponRoutes()
	a.batchRoutes()
	a.ledgerRoutes()
	a.supportRoutes()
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
