#!lua flags=allow-oom
-- Tests users against one list. A bucket counts only if it holds this server's
-- stamp, so one that is missing, or comes from an old file or another primary,
-- gives no answer, and marks the list for loading.
--
-- KEYS  meta, then buckets
-- ARGV  per bucket: a count, and that many users
-- returns one character per user: 'y' in the list, 'n' not in it, '?' unknown

local stamp = '\0' .. redis.call('INFO', 'replication'):match('master_replid:(%x+)')
local verdicts, arg, sound = {}, 1, true

for key = 2, #KEYS do
  local count = tonumber(ARGV[arg])
  local found = redis.call('SMISMEMBER', KEYS[key], stamp, unpack(ARGV, arg + 1, arg + count))
  local stamped = found[1] == 1
  for i = 2, count + 1 do
    verdicts[#verdicts + 1] = not stamped and '?' or found[i] == 1 and 'y' or 'n'
  end
  arg, sound = arg + count + 1, sound and stamped
end

if not sound then redis.call('HDEL', KEYS[1], 'version') end
return table.concat(verdicts)
