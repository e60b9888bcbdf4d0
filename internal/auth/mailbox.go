package auth

import (
	"regexp"
	"strings"

	"golang.org/x/net/idna"

	"doorbuster/internal/kit/problem"
)

const (
	maxLocalPart = 64
	// maxAddressBytes is the most that mail can carry. The normal form must also fit into a user id.
	maxAddressBytes = 254
)

var (
	// The characters %, ! and | are left out, because some mail servers route by them, which would give one mailbox many names.
	localPattern  = regexp.MustCompile("^[A-Za-z0-9#$&'*/=?^_`{}~-]+(\\.[A-Za-z0-9#$&'*/=?^_`{}~-]+)*$")
	tagPattern    = regexp.MustCompile(`^[!#-'*+./-9=?A-Z^-~-]*$`)
	domainPattern = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])$`)

	errNoAddress   = problem.New(problem.Invalid, "{email} must be one address like ann@example.com, in Latin letters without accents before the @")
	errLongAddress = problem.New(problem.Invalid, "{email} may have %d characters, and %d of them before the @", MaxUserBytes, maxLocalPart)
)

// Mailbox returns an e-mail address in its normal form, which is a guest's user id: in lower case, without
// a +tag, and for Gmail without dots. The SQL function mailbox_of does the same for the members of lists.
func Mailbox(address string) (string, error) {
	if address = strings.TrimSpace(address); len(address) > maxAddressBytes {
		return "", errLongAddress
	}
	local, typed, _ := strings.Cut(address, "@")
	local, tag, _ := strings.Cut(local, "+")
	domain, ok := Domain(typed)
	if domain == "gmail.com" || domain == "googlemail.com" {
		local, domain = strings.ReplaceAll(local, ".", ""), "gmail.com"
	}
	switch {
	case !ok || !strings.Contains(domain, ".") || !localPattern.MatchString(local) || !tagPattern.MatchString(tag):
		return "", errNoAddress
	case strings.Contains(local, "=?"): // some mail servers decode what follows, which can spell any other address
		return "", errNoAddress
	case len(local) > maxLocalPart || len(local+"@"+domain) > MaxUserBytes:
		return "", errLongAddress
	}
	return strings.ToLower(local) + "@" + domain, nil
}

// Domain returns a domain's name as mail carries it, which is in lower case and in ASCII.
func Domain(name string) (domain string, ok bool) {
	domain, err := idna.Lookup.ToASCII(name)
	return domain, err == nil && domainPattern.MatchString(domain)
}
