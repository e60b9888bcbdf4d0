package coupon

import (
	"net/url"
	"strings"
	"unicode"

	"doorbuster/internal/kit/problem"
)

const (
	maxLink = 2000
	// codeMark stands for the code in UseURL.
	codeMark = "{code}"
)

// UseLink returns the link at which a code is used. It is empty if there is none, or if it needs a code and code is empty.
// Every reserved character is percent-encoded, so the code stays one value in a path, a query or a fragment.
func UseLink(useURL, code string) string {
	if code == "" && strings.Contains(useURL, codeMark) {
		return ""
	}
	return strings.ReplaceAll(useURL, codeMark, strings.ReplaceAll(url.QueryEscape(code), "+", "%20"))
}

func (d *Definition) checkLinks() error {
	return problem.First(
		checkText("image_url", d.ImageURL, maxLink),
		checkText("use_url", d.UseURL, maxLink),
		check(isLink(d.ImageURL), "{image_url} must be an https link like https://shop.example/spring.jpg, without spaces or a password"),
		check(isLink(d.UseURL), "{use_url} must be an https link like https://shop.example/discount/%s, without spaces or a password, "+
			"and with the code after the host", codeMark),
		check(!strings.ContainsAny(UseLink(d.UseURL, "x"), "{}"), "{use_url} may have no placeholder other than %s", codeMark),
		check(d.Kind != Counted || !strings.Contains(d.UseURL, codeMark), "{use_url} cannot have %s, since a counted coupon has no codes", codeMark),
	)
}

// isLink reports whether text is empty or an https link. A host with a placeholder in it does not parse.
func isLink(text string) bool {
	u, err := url.Parse(text)
	unsafe := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\\' }
	return text == "" || err == nil && strings.HasPrefix(text, "https://") && u.Hostname() != "" && u.User == nil && !strings.ContainsFunc(text, unsafe)
}
