package main

// layout lists every package, highest tier first. A package may import those on
// later lines, and those to its right across a ">". Names are relative to
// internal/, or else to the module. A subpackage that is not listed counts as
// its parent, and may import its relatives.
const layout = `
programs:   cmd/api cmd/worker cmd/doorbuster tools > bench e2e > cli > rehearse > app client
edge:       http > http/rest http/web
use cases:  doctor > discover report webhook session > claim admin audit notify > order > reconcile gate > catalog
records:    ledger > coupon points audience > oplog > stock
mechanisms: idgen > fleet > lock feed auth ratelimit codefile export
ground:     testbed > store localstack gather page > problem lua migrations > crashpoint buildinfo loop wire
`

// bans keep packages from imports that the order alone would allow.
var bans = []ban{
	{
		imports: []string{"doorbuster/internal/testbed", "github.com/ory/dockertest"},
		except:  []string{"e2e", "testbed", "tools"},
		why:     "it is for tests only",
	},
	{
		imports: []string{"github.com/jackc/pgx", "github.com/redis/go-redis", "database/sql"},
		only:    []string{"http"},
		why:     "the edge speaks neither SQL nor Redis",
	},
}
