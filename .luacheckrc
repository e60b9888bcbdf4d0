-- Redis embeds Lua 5.1 and gives scripts these globals.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "cjson", "cmsgpack", "struct", "bit" }
max_line_length = 120

-- What shared.lua declares is in scope in the scripts that use it.
files["lua/shared.lua"] = { unused = false }
for _, name in ipairs({
  "claim", "lock_acquire", "mark_read", "mark_write", "probe",
  "shard_apply", "shard_inspect", "shard_reconcile", "shard_release",
}) do
  files["lua/" .. name .. ".lua"] = {
    read_globals = {
      "server_id", "same_server", "now_millis", "digits", "read_head", "pack_head", "take_units", "next_item",
      "UNKNOWN_SERVER", "SPAN", "CLOSED", "LOADING", "FILLING", "OPEN",
    },
  }
end
