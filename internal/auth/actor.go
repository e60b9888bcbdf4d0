package auth

import (
	"slices"
	"time"
)

// Role is what the holder of a key may do.
type Role string

// The roles.
const (
	Viewer  Role = "viewer"  // sees reports
	Support Role = "support" // puts things right for single shoppers
	Editor  Role = "editor"  // runs sales
	Owner   Role = "owner"   // reads codes, and manages keys, webhooks and locks
	Till    Role = "till"    // checks, reserves and redeems codes, and rolls back its own
	Issuer  Role = "issuer"  // claims for a user, and reads that answer
)

// Roles lists all the roles.
var Roles = []Role{Viewer, Support, Editor, Owner, Till, Issuer}

// includes lists the other roles whose rights each role has too.
var includes = map[Role][]Role{
	Support: {Viewer},
	Editor:  {Viewer, Support},
	Owner:   {Viewer, Support, Editor},
}

// Covers reports whether r may do what needed may.
func (r Role) Covers(needed Role) bool { return r == needed || slices.Contains(includes[r], needed) }

// Actor is whoever asks for an admin operation.
type Actor struct {
	Name string `json:"name"`
	Role Role   `json:"role" enum:"viewer,support,editor,owner,till,issuer"`

	Coupons Scope `json:"coupons" nullable:"true" doc:"The ids and prefixes of the coupons that they are confined to, or null for the whole installation."`

	Until *time.Time `json:"-" db:"-"` // when their key expires, if it does
}

// MayReadCodes reports whether stored codes may be shown to the actor.
func (a Actor) MayReadCodes() bool { return a.Role == Owner }
