package main

// layers are the top folders, highest first. A package may import its own folder's
// packages, and those of any later line. Names are relative to internal/, or else
// to the module.
const layers = `
cmd tools
bench
e2e
testshop
cli
app
http
privacy
discover
notify
admin
sale
ledger
coupon
stock
fleet
auth
lock
testbed
store
kit lua migrations sdk
`

// bans keep packages from imports that the order alone would allow.
var bans = []ban{
	{
		imports: []string{"doorbuster/internal/testbed", "github.com/ory/dockertest"},
		except:  []string{"e2e", "testbed", "testshop", "tools"},
		why:     "it is for tests only",
	},
	{
		imports: []string{"github.com/jackc/pgx", "github.com/redis/go-redis", "database/sql"},
		only:    []string{"http"},
		why:     "the edge speaks neither SQL nor Redis",
	},
}
