// Package rest is the JSON API. Handlers parse, call one use case and respond;
// they hold no SQL and no Redis. The OpenAPI description is made from them.
package rest

import (
	"log/slog"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"doorbuster/internal/admin"
	"doorbuster/internal/fleet"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/buildinfo"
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
	Issuer   *idgen.Issuer
	Member   *fleet.Member
	Log      *slog.Logger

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
	a := &api{Config: config, router: router, huma: humachi.New(router, describe())}
	a.claimRoutes()
	a.statusRoutes()
	a.walletRoutes()
	a.entryRoutes()
	a.couponRoutes()
	a.batchRoutes()
	a.ledgerRoutes()
	a.upkeepRoutes()
	a.keyRoutes()
	a.idRoutes()
	a.quanRoutes()
	a.orderRoutes()
	a.noticeRoutes()
	a.auditRoutes()
	a.recordRoutes()
	a.discoverRoutes()
}

func describe() huma.Config {
	config := huma.DefaultConfig("Doorbuster", buildinfo.Version())
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page would load from a CDN
	config.Components.Schemas = newSchemas()
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"shopper": {Type: "http", Scheme: "bearer", BearerFormat: "JWT", Description: "The shop's own token; sub is the user."},
		"service": {Type: "http", Scheme: "bearer", Description: "The service key."},
		"admin":   {Type: "http", Scheme: "bearer", Description: "The admin key, or a key issued with it."},
	}
	return config
}
