package sso

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"doorbuster/internal/auth"
)

// grant is what one value of the roles' claim gives.
type grant struct {
	value   string
	role    auth.Role
	coupons auth.Scope
}

// mapping is the setting DOORBUSTER_OIDC_ROLES.
type mapping []grant

const entryForms = `write entries like marketing=editor or brand-a=editor:brand-a-* spring, with commas between them, ` +
	`and put a value in double quotes if it has a comma or an equals sign`

var (
	// entryForm matches a value, a role, and perhaps a colon with coupons.
	entryForm = regexp.MustCompile(`^(?:"([^"]+)"|([^,="\n]+?)) *= *(\w+) *(:[^,=\n]*)?\r?(?:[,\n]|$)`)

	staffRoles = []auth.Role{auth.Viewer, auth.Support, auth.Editor, auth.Owner, auth.Till}
)

func parseMapping(text string) (m mapping, err error) {
	for {
		if text = strings.TrimLeft(text, ", \t\r\n"); text == "" {
			break
		}
		entry := entryForm.FindStringSubmatch(text)
		if entry == nil {
			return nil, fmt.Errorf("cannot read %.60q; %s", text, entryForms)
		}
		g := grant{value: entry[1] + entry[2], role: auth.Role(entry[3])}
		if !slices.Contains(staffRoles, g.role) {
			return nil, fmt.Errorf("%q has the role %q, which is not viewer, support, editor, owner or till; %s", g.value, g.role, entryForms)
		}
		if patterns, narrow := strings.CutPrefix(entry[4], ":"); narrow {
			if g.coupons, err = auth.ParseScope(append([]string{}, strings.Fields(patterns)...)); err != nil {
				return nil, fmt.Errorf("%q: %w", g.value, err)
			}
		}
		m, text = append(m, g), text[len(entry[0]):]
	}
	if len(m) == 0 {
		return nil, errors.New("is not set, so nobody could sign in; " + entryForms)
	}
	return m, nil
}

// known returns those of a person's values that the mapping has.
func (m mapping) known(values []string) (known []string) {
	for _, g := range m {
		if slices.Contains(values, g.value) && !slices.Contains(known, g.value) {
			known = append(known, g.value)
		}
	}
	return known
}

// rights returns the strongest role that the values give and that covers the needed one. Its coupons are those of all the grants of
// that very role: a weaker grant adds none, or a viewer of everything who edits one brand would edit them all.
func (m mapping) rights(values []string, needed auth.Role) (role auth.Role, coupons auth.Scope, granted bool) {
	for _, g := range m {
		switch {
		case !slices.Contains(values, g.value) || !g.role.Covers(needed):
		case g.role == role && coupons.Narrow() && g.coupons.Narrow():
			coupons = slices.Compact(slices.Sorted(slices.Values(slices.Concat(coupons, g.coupons))))
		case g.role == role:
			coupons = nil
		case !granted || g.role.Covers(role):
			role, coupons, granted = g.role, g.coupons, true
		}
	}
	return role, coupons, granted
}
