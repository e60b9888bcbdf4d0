//go:build chaos

package chaos

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

// The programs have a Redis user of their own. Tests, replicas and Sentinel use the default one.
const (
	appUser     = "doorbuster"
	appPassword = "password-of-the-programs"
)

// infoRight says whether the programs, and their scripts, may call INFO. Where they may not, as
// on some hosted services, nothing tells them that Redis has restarted or failed over.
type infoRight string

const (
	infoAllowed infoRight = "allowed"
	infoDenied  infoRight = "denied"
)

// forcedInfo is empty unless the flag has chosen for every scenario.
var forcedInfo infoRight

func init() {
	const usage = "allowed or denied: the programs' right to call INFO in every scenario. " +
		"Without it, losses and failovers of Redis run both ways, and the soak draws one"
	flag.Func("info", usage, func(value string) error {
		if forcedInfo = infoRight(value); !slices.Contains([]infoRight{"", infoAllowed, infoDenied}, forcedInfo) {
			return errors.New("want allowed or denied")
		}
		return nil
	})
}

// host provides the Redis servers of one scenario.
type host struct {
	t       *testing.T
	info    infoRight
	clients []*redis.Client // the test's own, one for each server
}

// newHost gives the programs that right, unless the flag has chosen.
func newHost(t *testing.T, info infoRight) *host {
	if forcedInfo != "" {
		info = forcedInfo
	}
	return &host{t: t, info: info}
}

func usualHost(t *testing.T) *host { return newHost(t, infoAllowed) }

// bothWays runs a scenario with INFO allowed, and with INFO denied.
func bothWays(t *testing.T, scenario func(*testing.T, *host)) {
	for _, info := range []infoRight{infoAllowed, infoDenied} {
		if forcedInfo == "" || forcedInfo == info {
			t.Run("INFO "+string(info), func(t *testing.T) {
				t.Parallel()
				scenario(t, newHost(t, info))
			})
		}
	}
}

// redis starts a server whose URL is that of the programs' user.
func (h *host) redis(args ...string) *testbed.RedisServer {
	h.t.Helper()
	server, _ := h.start("", args...)
	return server
}

// start is redis for a server whose default user has a password, and also returns the test's client.
func (h *host) start(password string, args ...string) (*testbed.RedisServer, *redis.Client) {
	h.t.Helper()
	user := []string{"--user", appUser, "on", ">" + appPassword, "~*", "&*", "+@all"}
	if h.info == infoDenied {
		user = append(user, "-info")
	}
	// Without compression, a code would be legible in a dump.
	server := testbed.Redis(h.t, slices.Concat(args, user, []string{"--rdbcompression", "no"})...)
	server.URL = fmt.Sprintf("redis://%s:%s@%s", appUser, appPassword, server.Addr)
	client := h.client(&redis.Options{Addr: server.Addr, Password: password})
	h.clients = append(h.clients, client)

	app := h.client(&redis.Options{Addr: server.Addr, Username: appUser, Password: appPassword})
	for _, err := range []error{app.Info(h.t.Context()).Err(), app.Eval(h.t.Context(), `return redis.call('INFO')`, nil).Err()} {
		if (err != nil) != (h.info == infoDenied) {
			h.t.Fatalf("INFO should be %s, and its error is: %v", h.info, err)
		}
	}
	return server, client
}

func (h *host) client(options *redis.Options) *redis.Client {
	options.Protocol = 2
	client := redis.NewClient(options)
	h.t.Cleanup(func() { client.Close() })
	return client
}

// holdsNoCode looks through every key of every primary that is running.
func (h *host) holdsNoCode() {
	h.t.Helper()
	ctx, seen := h.t.Context(), 0
	for _, client := range h.clients {
		if localstack.PingRedis(ctx, client.Options().Addr, client.Options().Password) != nil ||
			!strings.Contains(client.Info(ctx, "replication").Val(), "role:master") {
			continue
		}
		keys, err := client.Keys(ctx, "*").Result()
		must(h.t, err)
		for _, key := range keys {
			value := client.Dump(ctx, key).Val() // empty if the key has gone meanwhile
			if seen += len(value); hasCode(key + value) {
				h.t.Errorf("Redis has a code in %s: %q", key, value)
			}
		}
	}
	if seen == 0 {
		h.t.Error("no Redis had anything to look through")
	}
}

func hasCode(text string) bool { return strings.Contains(strings.ToUpper(text), codePrefix) }

// keepKeys copies all keys at one moment. putBack replaces the running server's with those, at one moment too.
func keepKeys(t *testing.T, server *testbed.RedisServer) (putBack func()) {
	t.Helper()
	const keep = `local all = {}
		for i, key in ipairs(redis.call('KEYS', '*')) do
			all[3*i - 2], all[3*i - 1], all[3*i] = key, tostring(math.max(0, redis.call('PTTL', key))), redis.call('DUMP', key)
		end
		return all`
	const restore = `redis.call('FLUSHALL')
		for i = 1, #ARGV, 3 do redis.call('RESTORE', ARGV[i], ARGV[i + 1], ARGV[i + 2]) end
		return 0`
	kept, err := server.Client.Do(t.Context(), "eval", keep, 0).Slice()
	must(t, err)
	return func() {
		t.Helper()
		must(t, server.Client.Do(t.Context(), append([]any{"eval", restore, 0}, kept...)...).Err())
	}
}
