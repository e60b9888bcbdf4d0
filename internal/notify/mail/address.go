package mail

import (
	"errors"
	netmail "net/mail"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxAddress   = 254
	maxLocalPart = 64
)

// addressPattern leaves out | and :, with which logins join a provider to an id, and % and !, with which old servers route mail.
var addressPattern = regexp.MustCompile("^[\\w#$&'*+/=?^`{}~-]+(\\.[\\w#$&'*+/=?^`{}~-]+)*" +
	`@([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)+[a-zA-Z][a-zA-Z0-9-]*[a-zA-Z0-9]$`)

// IsAddress reports whether text is one bare address in ASCII, at a domain with a dot. Mail goes to no other user id.
func IsAddress(text string) bool {
	at := strings.IndexByte(text, '@')
	return at > 0 && at <= maxLocalPart && len(text) <= maxAddress && addressPattern.MatchString(text)
}

// ParseSender reads a sender like deals@shop.example or Shop <deals@shop.example>. One without a name gets the shop's.
func ParseSender(text, shop string) (netmail.Address, error) {
	from, err := netmail.ParseAddress(text)
	if err != nil || !IsAddress(from.Address) {
		return netmail.Address{}, errors.New("must be the sender of mails, like deals@shop.example or Shop <deals@shop.example>")
	}
	if from.Name == "" {
		from.Name = oneLine(shop)
	}
	return *from, nil
}

// oneLine puts a space in place of each run of spaces, line breaks and other controls.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
