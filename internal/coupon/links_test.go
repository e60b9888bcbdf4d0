package coupon

import (
	"errors"
	"testing"

	"doorbuster/internal/kit/problem"
)

func TestLinksMustBeHTTPS(t *testing.T) {
	for link, good := range map[string]bool{
		"": true, "https://shop.example/discount/{code}?c={code}#{code}": true, "https://shop.example?c={code}": true,
		"http://shop.example/": false, "javascript:alert(1)": false, "//shop.example": false, "https:///path": false,
		"https://{code}.example/": false, "https://shop.example{code}": false, "https://shop.example:{code}/": false,
		"https://ann:secret@shop.example/": false, "https://shop.example/a b": false, "https://shop.example/{CODE}": false,
	} {
		d := Defaults()
		d.Name, d.UseURL = "Spring", link
		refusal, refused := errors.AsType[*problem.Error](d.normalize())
		if refused == good || refused && refusal.Field != "use_url" {
			t.Errorf("%q: got %v", link, refusal)
		}
	}
	d := Defaults()
	d.Name, d.ImageURL = "Spring", "http://shop.example/a.png"
	if d.normalize() == nil {
		t.Error("a picture without https was accepted")
	}
}

func TestACodeStaysOneValueInItsLink(t *testing.T) {
	const escaped = "a%20b%2B%2F%3F%26%23%25%C3%A9"
	if got := UseLink("https://s.example/{code}?c={code}", "a b+/?&#%é"); got != "https://s.example/"+escaped+"?c="+escaped {
		t.Errorf("got %s", got)
	}
	if got := UseLink("https://s.example/{code}", ""); got != "" {
		t.Errorf("without a code: got %s", got)
	}
}
