package audience

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// AddressFinder tells which lists have e-mail addresses. It remembers one answer for each list, because it must read
// the whole of a list that has none. The zero value is ready for use.
type AddressFinder struct{ findings sync.Map }

type finding struct {
	version int64
	found   bool
}

// BarringGuests returns the lists that keep every guest out of an audience, because they have no e-mail address.
func (f *AddressFinder) BarringGuests(ctx context.Context, db store.Querier, a stock.Audience) (barring []string, err error) {
	versions, err := Versions(ctx, db, slices.Concat(a.AnyOf, a.AllOf)...)
	if err != nil {
		return nil, err
	}
	has := make(map[string]bool, len(versions))
	for list, version := range versions {
		if has[list], err = f.hasAddress(ctx, db, list, version); err != nil {
			return nil, err
		}
	}
	hasAddress := func(list string) bool { return has[list] }
	barring = slices.DeleteFunc(slices.Clone(a.AllOf), hasAddress)
	if !slices.ContainsFunc(a.AnyOf, hasAddress) {
		barring = append(barring, a.AnyOf...)
	}
	return barring, nil
}

func (f *AddressFinder) hasAddress(ctx context.Context, db store.Querier, list string, version int64) (found bool, err error) {
	stored, _ := f.findings.Load(list)
	if last, ok := stored.(finding); ok && last.version == version {
		return last.found, nil
	}
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM audience_members WHERE audience_id = $1 AND user_id LIKE '_%@_%' AND NOT `+isTrace+`)`, list).Scan(&found)
	if err != nil {
		return false, fmt.Errorf("look for an address in list %s: %w", list, err)
	}
	f.findings.Store(list, finding{version, found})
	return found, nil
}
