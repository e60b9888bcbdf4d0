package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"doorbuster/internal/lock"
	"doorbuster/lua"
)

const coordinatorLock = "fleet:coordinator"

var assignScript = lua.Script("fleet_assign")

// campaign coordinates whenever nobody else does, until ctx ends.
func (m *Member) campaign(ctx context.Context) {
	office := m.config.Locker.Mutex(coordinatorLock, lock.WatchedLease(m.lifetime()), lock.Label("coordinator "+m.self.ID))
	m.repeat(ctx, "cannot stand for coordinator; retrying", func() error {
		grant, err := office.TryLock(ctx)
		if errors.Is(err, lock.ErrBusy) {
			return nil
		}
		if err != nil {
			return err
		}
		m.serve(grant)
		return nil
	})
}

// serve keeps the plan current for as long as the grant lasts.
func (m *Member) serve(grant *lock.Grant) {
	term := grant.Context()
	m.repeat(term, "cannot give out slots; retrying", func() error { return m.coordinate(term) })
	if err := grant.Unlock(); err != nil {
		m.config.Log.Warn("lost the coordinator's lock", "error", err)
	}
}

// coordinate writes a new plan if the fleet needs one. A plan that comes too
// late is dropped, and the next pass makes another.
func (m *Member) coordinate(ctx context.Context) error {
	r, err := readRoster(ctx, m.config.Redis)
	if err != nil {
		return err
	}
	seated := seat(r.instances)
	inOffice := slices.ContainsFunc(r.instances, func(i Instance) bool { return i.Coordinator && i.ID == m.self.ID })
	if inOffice && allSeated(seated) {
		return nil
	}
	return m.assign(ctx, r.version, seated)
}

func (m *Member) assign(ctx context.Context, version string, seated []Instance) error {
	args := []any{version, m.self.ID}
	for _, instance := range seated {
		args = append(args, instance.ID)
	}
	if err := assignScript.Run(ctx, m.config.Redis, []string{planKey}, args...).Err(); err != nil {
		return fmt.Errorf("assign slots: %w", err)
	}
	return nil
}

// seat returns the APIs in the order of their next slots. Each keeps its slot
// if the new stride has room for it, and the others fill the gaps.
func seat(instances []Instance) []Instance {
	apis := slices.DeleteFunc(slices.Clone(instances), func(i Instance) bool { return i.Role != API })
	seated := make([]Instance, len(apis))
	var standing []Instance
	for _, api := range apis {
		if slot := api.Slot; slot != nil && slot.Number < len(seated) && seated[slot.Number].ID == "" {
			seated[slot.Number] = api
		} else {
			standing = append(standing, api)
		}
	}
	for number := range seated {
		if seated[number].ID == "" {
			seated[number], standing = standing[0], standing[1:]
		}
	}
	return seated
}

// allSeated reports whether every API has the slot that seat chose for it.
func allSeated(seated []Instance) bool {
	for number, api := range seated {
		if api.Slot == nil || *api.Slot != (Slot{Number: number, Stride: len(seated)}) {
			return false
		}
	}
	return true
}
