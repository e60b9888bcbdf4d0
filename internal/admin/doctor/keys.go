package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
)

const (
	maxScanned = 100_000 // keys of one primary
	scanStep   = 256
	maxNamed   = 3
	// hugeKey is a size at which moving a Cluster slot stalls its server for seconds.
	hugeKey = 256 << 20

	ownPrefix = "doorbuster:"
	noExpiry  = -1
)

// lasting matches those of our keys that are meant to have no expiry. Listing
// these, and not the others, also catches the key of a feature yet to come.
var lasting = regexp.MustCompile(`^doorbuster:(` +
	`\{\w+\}:(backlog|installation|mark|[\w-]+:\d+:(head|terms|stock|holders|places))|` +
	`\{locks\}:tokens|stamp|audience:.*|` +
	`discover:\{trending\}:position)$`)

// keyScan is what a scan of one primary's keys found.
type keyScan struct {
	scanned   int
	partial   bool
	biggest   []sizedKey // in falling order
	undying   int        // keys that should expire and do not
	examples  []string   // of those
	scanError error
}

type sizedKey struct {
	name  string
	bytes int64
}

func (p primary) scanKeys(ctx context.Context) (c keyScan) {
	for cursor := uint64(0); ; {
		var keys []string
		keys, cursor, c.scanError = store.Scan(ctx, p, cursor, "*", scanStep).Result()
		if c.scanError != nil {
			return c
		}
		pipe, sizes, lives := p.Pipeline(), make([]*redis.IntCmd, len(keys)), make([]*redis.DurationCmd, len(keys))
		for i, key := range keys {
			sizes[i], lives[i] = pipe.MemoryUsage(ctx, key), pipe.TTL(ctx, key)
		}
		_, _ = pipe.Exec(ctx) // a key that has gone or a command that is blocked gives zero
		for i, key := range keys {
			c.count(sizedKey{key, sizes[i].Val()}, lives[i].Val() == noExpiry)
		}
		c.partial = cursor != 0
		if !c.partial || c.scanned >= maxScanned {
			return c
		}
	}
}

func (c *keyScan) count(key sizedKey, endless bool) {
	c.scanned++
	if key.bytes > 0 && !slices.Contains(c.biggest, key) {
		c.biggest = append(c.biggest, key)
		slices.SortFunc(c.biggest, func(a, b sizedKey) int { return cmp.Compare(b.bytes, a.bytes) })
		c.biggest = c.biggest[:min(len(c.biggest), maxNamed)]
	}
	if endless && strings.HasPrefix(key.name, ownPrefix) && !lasting.MatchString(key.name) {
		c.undying++
		if len(c.examples) < maxNamed {
			c.examples = append(c.examples, fmt.Sprintf("%.100q", key.name))
		}
	}
}

func (c keyScan) extent() string {
	if c.partial {
		return fmt.Sprintf("the first %d keys", c.scanned)
	}
	return fmt.Sprintf("%d keys", c.scanned)
}

func (c keyScan) checkSizes() Check {
	switch {
	case c.scanError != nil:
		return verdict(Unknown, "the keys could not be scanned: %v", c.scanError)
	case c.scanned == 0:
		return verdict(Pass, "there are no keys")
	case len(c.biggest) == 0:
		return verdict(Unknown, "the server does not tell the sizes of keys")
	}
	names := make([]string, len(c.biggest))
	for i, key := range c.biggest {
		names[i] = fmt.Sprintf("%.100q %s", key.name, mebibytes(key.bytes))
	}
	check := verdict(Pass, "of %s: %s", c.extent(), strings.Join(names, ", "))
	if c.biggest[0].bytes >= hugeKey {
		check.Status, check.Advice = Warn, "give that coupon more shards or archive it; move another program's key elsewhere"
	}
	return check
}

func (c keyScan) checkExpiry() Check {
	switch {
	case c.scanError != nil:
		return verdict(Unknown, "the keys could not be scanned: %v", c.scanError)
	case c.undying > 0:
		return verdict(Warn, "%d of %s should expire and do not, such as %s", c.undying, c.extent(), strings.Join(c.examples, ", ")).
			advise("if they are still listed on a second run, remove them with UNLINK")
	default:
		return verdict(Pass, "of %s, all that should expire do", c.extent())
	}
}
