package auth

import "slices"

// Role is what a member of staff may do. Each may do all that the one before may.
type Role string

// The roles.
const (
	Viewer  Role = "viewer"  // sees reports
	Support Role = "support" // puts things right for single shoppers
	Editor  Role = "editor"  // runs sales
	Owner   Role = "owner"   // the configured key: reads codes, and manages keys, webhooks and locks
)

var ranks = []Role{Viewer, Support, Editor, Owner}

// Covers reports whether r may do what needed may.
func (r Role) Covers(needed Role) bool { return slices.Index(ranks, r) >= slices.Index(ranks, needed) }

// Actor is whoever asks for an admin operation.
type Actor struct {
	Name string `json:"name"`
	Role Role   `json:"role" enum:"viewer,support,editor,owner"`
}

// MayReadCodes reports whether stored codes may be shown to the actor.
func (a Actor) MayReadCodes() bool { return a.Role == Owner }
