#!lua flags=allow-oom
-- Tests users against one list. A bucket counts only if it bears the stamp of the
-- version that the caller needs, or of a later one. So one that is missing or has
-- gone back in time gives no answer, and marks the list for loading.
--
-- KEYS  meta, then buckets
-- ARGV  the least version; per bucket: a count, and that many users
-- returns one character per user: 'y' in the list, 'n' not in it, '?' unknown
local least = tonumber(ARGV[1])
local versions = redis.call('HMGET', KEYS[1], unpack(KEYS, 2))
local verdicts, arg, sound = {}, 2, true
for key = 2, #KEYS do
  local count, version = tonumber(ARGV[arg]), versions[key - 1] or '0'
  local found = redis.call('SMISMEMBER', KEYS[key], '\0' .. version, unpack(ARGV, arg + 1, arg + count))
  local stamped = found[1] == 1 and tonumber(version) >= least
  for i = 2, count + 1 do
    verdicts[#verdicts + 1] = not stamped and '?' or found[i] == 1 and 'y' or 'n'
  end
  arg, sound = arg + count + 1, sound and stamped
end
if not sound then redis.call('HDEL', KEYS[1], 'version') end
return table.concat(verdicts)
