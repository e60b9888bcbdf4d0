package stock

import (
	"crypto/sha256"
	"encoding/json"
)

// Archived is the value of EndsAt for an archived coupon whose shards have not been removed yet.
const Archived = 1

// Terms are all that the claim path knows of a coupon. Each shard keeps a copy as JSON,
// so that an API can learn them without PostgreSQL. They hold no code.
type Terms struct {
	Rules
	Generation   int64            `json:"generation"`
	Shards       int              `json:"shards"`
	Paused       bool             `json:"paused"`
	StartsAt     int64            `json:"starts_at"` // Unix milliseconds; zero is open
	EndsAt       int64            `json:"ends_at"`
	Limit        int              `json:"limit"`
	Allocation   string           `json:"allocation"`
	Shared       bool             `json:"shared,omitzero"` // all its units have the same code
	EntrantsWait bool             `json:"entrants_wait"`   // somebody waits on the coupon's waiting list
	Schedule     *Schedule        `json:"rounds"`
	SellBy       int64            `json:"sell_by"`       // when the first code in the shards expires; zero for never
	ListVersions map[string]int64 `json:"list_versions"` // for each list of users, the oldest version that may admit a claim
}

// encode returns the terms' version, and then their JSON. The version is a digest, so that it also tells generations apart.
func (t *Terms) encode() ([]byte, error) {
	encoded, err := json.Marshal(t)
	sum := sha256.Sum256(encoded)
	return append(sum[:versionSize], encoded...), err
}
