package guest

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"doorbuster/internal/auth"
)

// DenyList is the domains whose addresses are refused, each with its subdomains.
type DenyList map[string]bool

// ReadDenyList reads a file as an editor, a spreadsheet or a public list has left it. An empty path gives an empty list.
func ReadDenyList(path string) (DenyList, error) {
	list := DenyList{}
	if path == "" {
		return list, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(utf.BOMOverride(utf.UTF8.NewDecoder()), string(content))
	if err != nil {
		return nil, fmt.Errorf("the file is neither UTF-8 nor UTF-16: %w", err)
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(" "+line, " //")
		for entry := range strings.FieldsFuncSeq(line, separates) {
			domain, ok := auth.Domain(strings.TrimSuffix(strings.TrimLeft(entry, "*@."), "."))
			if !ok {
				return nil, fmt.Errorf("line %d holds something that is no domain; write domains like mailinator.com, one to a line", i+1)
			}
			list[domain] = true
		}
	}
	return list, nil
}

func separates(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\uFEFF,;\"'[]", c) }

// has reports whether the list covers an address's domain.
func (l DenyList) has(address string) bool {
	_, typed, _ := strings.Cut(strings.TrimSpace(address), "@")
	for domain, _ := auth.Domain(typed); domain != ""; _, domain, _ = strings.Cut(domain, ".") {
		if l[domain] {
			return true
		}
	}
	return false
}
