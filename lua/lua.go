// Package lua holds the Redis scripts, one file per atomic operation. Each
// file's header lists its keys, arguments and results.
package lua

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var files embed.FS

// Source returns the text of name.lua. It panics if there is no such file, so
// call it when a package is initialised.
func Source(name string) string {
	text, err := files.ReadFile(name + ".lua")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Script returns name.lua, ready to run.
func Script(name string) *redis.Script {
	return redis.NewScript(Source(name))
}
