package sso

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// person is whom the provider has vouched for.
type person struct {
	name   string
	values []string // of the roles' claim
}

// claims are those of an ID token, or the provider's further information about the user.
type claims map[string]json.RawMessage

var (
	// addressForm allows nothing in an e-mail address that could hide or imitate a part of a name.
	addressForm = regexp.MustCompile(`^[\pL\pN.!#$%&'*+/=?^_{|}~-]{1,64}@[\pL\pN.-]{1,189}$`)
	// subjectForm is what OpenID Connect allows as a user's id.
	subjectForm = regexp.MustCompile(`^[ -~]{1,255}$`)
)

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text) // a claim that is missing, or is no string, counts as empty
	return text
}

// address returns the e-mail address if the provider has verified it. Some providers send that flag as a string.
func (c claims) address() string {
	if address := c.text("email"); strings.Trim(string(c["email_verified"]), `"`) == "true" && addressForm.MatchString(address) {
		return strings.Map(lower, address)
	}
	return ""
}

// lower leaves alone the letters whose lower case is another's, such as the Kelvin sign. Two people's addresses would otherwise become one.
func lower(r rune) rune {
	if small := unicode.ToLower(r); unicode.ToUpper(small) == r {
		return small
	}
	return r
}

// name returns what the action log calls the person. Users can often choose an unverified address or a user name freely, so that is
// shown only together with their id. Every name has an ending that no new key's may have.
func (c claims) name() string {
	if address := c.address(); address != "" {
		return address + " (login)"
	}
	label := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == '(' || r == ')' {
			return -1
		}
		return r
	}, cmp.Or(c.text("preferred_username"), c.text("name")))
	return strings.TrimSpace(fmt.Sprintf("%.64s (%s@login)", label, c.text("sub")))
}

// values returns a claim that is a string or a list of strings. A name that no claim has may be a path, like realm_access.roles.
func (c claims) values(name string) []string {
	raw, found := c[name]
	if !found {
		outer, rest, _ := strings.Cut(name, ".")
		var inner claims
		if json.Unmarshal(c[outer], &inner) != nil {
			return nil
		}
		return inner.values(rest)
	}
	one := c.text(name)
	if name == "email" {
		one = c.address()
	}
	if one != "" {
		return []string{one}
	}
	var list []string
	if name == "email" || json.Unmarshal(raw, &list) != nil {
		return nil
	}
	return list
}

// fillIn adds the claims that c lacks. An address and its flag are taken only together, so that one's flag never vouches for another.
func (c claims) fillIn(more claims) {
	if c.address() == "" {
		c["email"], c["email_verified"] = more["email"], more["email_verified"]
	}
	for name, value := range more {
		if _, has := c[name]; !has && name != "email_verified" {
			c[name] = value
		}
	}
}
