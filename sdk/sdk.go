// Package sdk holds the client and the widget that shops put on their pages, and their words.
package sdk

import "embed"

// Files are served under /sdk.
//
//go:embed *.js doorbuster.d.ts words
var Files embed.FS
