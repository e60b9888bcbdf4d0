package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const module = "doorbuster"

// ranks gives each listed package its depth in the layout.
type ranks map[string]int

func parseLayout(text string) ranks {
	r, depth := make(ranks), 0
	for line := range strings.Lines(text) {
		_, tier, _ := strings.Cut(line, ":")
		for group := range strings.SplitSeq(tier, ">") {
			depth++
			for name := range strings.FieldsSeq(group) {
				r[name] = depth
			}
		}
	}
	return r
}

// check returns what is wrong with the package at importPath.
func (r ranks) check(importPath string, imports []string) []string {
	from, known := r.entryFor(importPath)
	if !known {
		return []string{importPath + " is not in the layout"}
	}
	var faults []string
	for _, imported := range imports {
		if to, ours := r.entryFor(imported); ours && to != from && r[to] <= r[from] {
			faults = append(faults, fmt.Sprintf("%s imports %s, which is not below it", importPath, imported))
		}
		for _, b := range bans {
			if b.forbids(from, imported) {
				faults = append(faults, fmt.Sprintf("%s imports %s, but %s", importPath, imported, b.why))
			}
		}
	}
	return faults
}

// entryFor returns the name under which the layout lists a package.
func (r ranks) entryFor(importPath string) (name string, known bool) {
	name, ours := strings.CutPrefix(importPath, module+"/")
	if !ours {
		return "", false
	}
	for name = strings.TrimPrefix(name, "internal/"); name != "."; name = path.Dir(name) {
		if _, known := r[name]; known {
			return name, true
		}
	}
	return "", false
}

// ban forbids some imports. Each name also covers the packages under it.
type ban struct {
	imports []string
	only    []string // whom it binds; empty means everyone
	except  []string
	why     string
}

func (b ban) forbids(from, imported string) bool {
	return within(imported, b.imports) && !within(from, b.except) && (len(b.only) == 0 || within(from, b.only))
}

func within(name string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name+"/", root+"/") })
}
