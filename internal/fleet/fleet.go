// Package fleet knows which APIs and workers are alive. Each sends heartbeats to
// Redis, and one of them, elected through a lock, gives every API a numbered slot.
//
// Slots are advice. Around a change, two instances can believe for a moment that
// they hold the same one, so nothing may rest on them for its safety.
package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"doorbuster/internal/store"
	"doorbuster/lua"
)

const maxInstances = 1024 // in a roster; any others go unlisted and without a slot

const (
	beatsKey   = "doorbuster:{fleet}:beats"
	recordsKey = "doorbuster:{fleet}:records"
	planKey    = "doorbuster:{fleet}:plan"
)

var (
	allKeys      = []string{beatsKey, recordsKey, planKey}
	rosterScript = lua.Script("fleet_roster")
)

// Role is the program that an instance runs.
type Role string

// The roles.
const (
	API    Role = "api"
	Worker Role = "worker"
)

// Slot is one of Stride places, numbered from zero.
type Slot struct {
	Number int `json:"number"`
	Stride int `json:"stride"`
}

// Instance is one live process.
type Instance struct {
	ID            string    `json:"id"`
	Role          Role      `json:"role"`
	Version       string    `json:"version"`
	Host          string    `json:"host"`
	Addr          string    `json:"addr,omitempty"`
	CodeKeys      []string  `json:"code_keys,omitempty" doc:"The ids of the keys in its DOORBUSTER_CODE_KEY."`
	StartedAt     time.Time `json:"started_at"`
	SeenAt        time.Time `json:"seen_at"`        // its last heartbeat, by the clock of Redis
	ClockSkewMS   int64     `json:"clock_skew_ms"`  // how far its clock is ahead of that of Redis
	DBConnections int       `json:"db_connections"` // open ones, to PostgreSQL
	Coordinator   bool      `json:"coordinator"`
	Slot          *Slot     `json:"slot,omitempty"` // only an API gets one
}

// List returns the live instances, oldest first.
func List(ctx context.Context, redis *store.Redis) ([]Instance, error) {
	r, err := readRoster(ctx, redis)
	return r.instances, err
}

// A roster is the fleet at one moment.
type roster struct {
	version   string // changes with every join, departure and plan
	instances []Instance
}

func readRoster(ctx context.Context, redis *store.Redis) (roster, error) {
	reply, err := rosterScript.Run(ctx, redis, allKeys, maxInstances).StringSlice()
	if err != nil {
		return roster{}, fmt.Errorf("list instances: %w", err)
	}
	version, stride, coordinator := reply[0], reply[1], reply[2]
	instances := []Instance{}
	for fields := range slices.Chunk(reply[3:], 2) {
		var instance Instance
		if err := json.Unmarshal([]byte(fields[0]), &instance); err != nil {
			return roster{}, fmt.Errorf("read an instance's record: %w", err)
		}
		instance.Coordinator = instance.ID == coordinator
		instance.Slot = parseSlot(fields[1], stride)
		instances = append(instances, instance)
	}
	slices.SortFunc(instances, func(a, b Instance) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	return roster{version, instances}, nil
}

// parseSlot returns nil unless both numbers are set.
func parseSlot(number, stride string) *Slot {
	n, numberErr := strconv.Atoi(number)
	s, strideErr := strconv.Atoi(stride)
	if numberErr != nil || strideErr != nil {
		return nil
	}
	return &Slot{Number: n, Stride: s}
}
