package doctor

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	"doorbuster/internal/store"
)

// primary is one Redis server that takes writes, with its INFO.
type primary struct {
	store.Primary
	info map[string]string
}

// readPrimaries returns the primaries in the order of their addresses.
func readPrimaries(ctx context.Context, rdb *store.Redis) (primaries []primary, err error) {
	var mu sync.Mutex
	err = rdb.EachPrimary(ctx, func(ctx context.Context, client store.Primary) error {
		info, err := store.Info(ctx, client, "default")
		mu.Lock()
		defer mu.Unlock()
		primaries = append(primaries, primary{client, info})
		return err
	})
	slices.SortFunc(primaries, func(a, b primary) int { return cmp.Compare(a.Addr, b.Addr) })
	return primaries, err
}

// number returns a field of INFO, or zero if the server leaves it out.
func (p primary) number(field string) int64 {
	n, _ := strconv.ParseInt(p.info[field], 10, 64)
	return n
}

// memory returns the bytes in use, and those that may be: maxmemory, or else
// the machine's. The limit is zero if the server tells neither.
func (p primary) memory() (used, limit int64) {
	return p.number("used_memory"), cmp.Or(p.number("maxmemory"), p.number("total_system_memory"))
}
