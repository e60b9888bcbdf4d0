// Package lua holds the Redis scripts, one file per atomic operation. Each
// file's header lists its keys, arguments and results.
//
// Redis does not roll back a script that fails, so none may fail between its
// writes. Where the server can tell, each starts by asking whether its user may run
// all its commands. It publishes only through pcall, since a hint may be lost.
package lua

import (
	"bytes"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var files embed.FS

// arguments is the least that each command of a script takes. Redis judges only a well-formed call.
var arguments = map[string]int{
	"TIME":   0,
	"EXPIRE": 2, "PEXPIRE": 2, "PEXPIREAT": 2, "PEXPIRETIME": 1, "RENAME": 2, "UNLINK": 1,
	"GET": 1, "MGET": 1, "MSET": 2, "SET": 2,
	"HDEL": 2, "HGET": 2, "HGETALL": 1, "HINCRBY": 3, "HKEYS": 1, "HLEN": 1, "HMGET": 2, "HSET": 3, "HSETNX": 3,
	"LLEN": 1, "LRANGE": 3, "LTRIM": 3, "RPUSH": 2,
	"SADD": 2, "SCARD": 1, "SREM": 2, "SMISMEMBER": 2,
	"ZADD": 3, "ZINCRBY": 3, "ZLEXCOUNT": 3, "ZRANGE": 3, "ZREM": 2, "ZREMRANGEBYLEX": 3, "ZREMRANGEBYRANK": 3, "ZREMRANGEBYSCORE": 3,
}

// command matches one that is called at once, or put in a table for later.
var command = regexp.MustCompile(`(?:\bcall\(|\{ )'([A-Z]{3,})'`)

// Source returns the text of name.lua. It panics if there is no such file, so
// call it when a package is initialised.
func Source(name string) string {
	text := read(name)
	return requiring(commandsOf(text), text)
}

func commandsOf(text string) (commands []string) {
	for _, match := range command.FindAllStringSubmatch(text, -1) {
		commands = append(commands, match[1])
	}
	slices.Sort(commands)
	return slices.Compact(commands)
}

// Script returns name.lua, ready to run.
func Script(name string) *redis.Script { return redis.NewScript(Source(name)) }

// Probe returns probe.lua, which asks for the commands of all scripts but those of
// discovery: a sale goes on without them.
func Probe() *redis.Script {
	var all strings.Builder
	entries, _ := files.ReadDir(".") // it is embedded
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".lua"); !strings.HasPrefix(name, "discover_") {
			all.WriteString(read(name))
		}
	}
	return redis.NewScript(requiring(commandsOf(all.String()), read("probe")))
}

// read returns a script, with shared.lua on its second line if it uses that.
func read(name string) string {
	text, err := files.ReadFile(name + ".lua")
	if err != nil {
		panic(err)
	}
	if !bytes.Contains(text, []byte("It uses shared.lua.")) {
		return string(text)
	}
	return prefixing(string(text), strings.Join(strings.Fields(comment.ReplaceAllString(read("shared"), "")), " "))
}

var comment = regexp.MustCompile(`(?m)^ *--.*`)

// prefixing puts one line of code in front of a script's second line, so that errors keep their line numbers.
func prefixing(text, code string) string { return strings.Replace(text, "\n", "\n"+code+" ", 1) }

// requiring makes a script ask for its commands first, on a server that has acl_check_cmd.
func requiring(commands []string, text string) string {
	var checks strings.Builder
	for _, name := range commands {
		n, known := arguments[name]
		if !known {
			panic("add " + name + " to the commands of scripts")
		}
		fmt.Fprintf(&checks, "if not may('%[1]s'%[2]s) then return redis.error_reply('NOPERM this user may not run %[1]s') end ",
			name, strings.Repeat(", KEYS[1]", n))
	}
	return prefixing(text, "do local may = rawget(redis, 'acl_check_cmd') if may then "+checks.String()+"end end")
}
