package main

import (
	"fmt"
	"slices"
	"strings"
)

const module = "doorbuster"

// ranks gives each top folder its depth in the layers.
type ranks map[string]int

func parseLayers(text string) ranks {
	r := make(ranks)
	for depth, line := range strings.Split(text, "\n") {
		for folder := range strings.FieldsSeq(line) {
			r[folder] = depth
		}
	}
	return r
}

// check returns what is wrong with the package at importPath.
func (r ranks) check(importPath string, imports []string) []string {
	from, known := r.folderOf(importPath)
	if !known {
		return []string{importPath + " is in no layer"}
	}
	var faults []string
	for _, imported := range imports {
		if to, ours := r.folderOf(imported); ours && to != from && r[to] <= r[from] {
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

// folderOf returns the top folder of one of this module's packages.
func (r ranks) folderOf(importPath string) (folder string, known bool) {
	name, ours := strings.CutPrefix(importPath, module+"/")
	folder, _, _ = strings.Cut(strings.TrimPrefix(name, "internal/"), "/")
	_, listed := r[folder]
	return folder, ours && listed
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
