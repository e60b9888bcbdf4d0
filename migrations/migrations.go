// Package migrations holds the PostgreSQL schema, as numbered steps for
// golang-migrate. There are no down steps: going back means restoring a backup.
package migrations

import "embed"

// Files holds every step, named NNNN_topic.up.sql.
//
//go:embed *.sql
var Files embed.FS
