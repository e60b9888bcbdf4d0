package auth

import (
	"strings"
	"testing"
)

func TestMailboxGivesOnePersonOneForm(t *testing.T) {
	for address, want := range map[string]string{
		" Ann+1@Example.COM ": "ann@example.com", "a.nn@example.com": "a.nn@example.com", "A.n.n+a.b+c@GoogleMail.com": "ann@gmail.com",
		"o'neil@example.com": "o'neil@example.com", "ann@München.de": "ann@xn--mnchen-3ya.de", "a.nn@ｇmail.com": "ann@gmail.com",

		"": "", "ann": "", "ann@": "", "+x@example.com": "", "ann@localhost": "", "ann@10.0.0.1": "", "ann@[10.0.0.1]": "", "ann@example.com.": "",
		"a..b@example.com": "", `"ann"@example.com`: "", "Ann <ann@example.com>": "", "ann@example.com,bob@example.com": "", "ann+a b@example.com": "",
		"ann+\r\n@example.com": "", "ann%gmail.com@example.com": "", "änn@example.com": "", "\u212Aim@example.com": "", "saml|ann@example.com": "",
		"=?utf-8?q?ann?=@example.com":            "",
		strings.Repeat("a", 65) + "@example.com": "", "ann@" + strings.Repeat("a.", 64) + "com": "",
	} {
		if got, err := Mailbox(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v, want %q", address, got, err, want)
		}
	}
}
