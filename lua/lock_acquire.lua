#!lua flags=allow-oom
-- Grants a lock, or keeps its owner's place among the waiters. Safe to run twice. It uses shared.lua.
--
-- KEYS[1]  the lock: a hash of id -> "kind expiry number owner label", where
--            read, write          is a grant, and number its token
--            toread, towrite      is a waiter, and number its ticket
--            void                 is a grant given up while a request for it may be under way
-- KEYS[2]  the token counter
-- ARGV     grant id, owner, "read" or "write", lease in ms, label,
--          the token to re-enter with or "", ticket, ms to stay in line or 0
-- Returns  {"granted", token}
--          {"busy", ms until the first obstacle expires}
--          {"epoch", challenge}   the counter needs lock_epoch first
--          {"upgrade"}, {"lost"}  a re-entry is refused
local lock, counter = KEYS[1], KEYS[2]
local id, owner, mode, lease, label, token, ticket, patience = unpack(ARGV)
local MAX_HOLDS, MAX_WAITERS, EPOCH_SIZE = 256, 256, 1e9

local now = now_millis()
local reentry = token ~= ''

local grants, waiters, last_expiry = 0, 0, 0
local blocked_until, queued, resent, owned
local stale = {}
local entries = redis.call('HGETALL', lock)
for i = 1, #entries, 2 do
  local field = entries[i]
  local kind, expiry, number, whose = entries[i + 1]:match('^(%a+) (%d+) (%d+) (%S+)')
  local blocks = false
  expiry = tonumber(expiry)
  last_expiry = math.max(last_expiry, expiry)
  if expiry <= now then
    if field ~= id then stale[#stale + 1] = field end
  elseif field == id then
    if kind == 'void' then return {'lost'} end
    resent = number
  elseif field == owner then
    queued = true
  elseif kind == 'read' or kind == 'write' then
    grants = grants + 1
    if whose == owner and owned ~= 'write' then owned = kind end
    blocks = mode == 'write' or kind == 'write' or grants >= MAX_HOLDS
  elseif kind ~= 'void' then
    waiters = waiters + 1
    local ahead = tonumber(number) < tonumber(ticket) or number == ticket and whose < owner
    blocks = ahead and (mode == 'write' or kind == 'towrite')
  end
  if blocks then blocked_until = math.min(blocked_until or expiry, expiry) end
end

-- Stale entries go last: emptying the hash first would fail while its slot migrates.
local function put(field, kind, ms, number)
  local expiry = now + ms
  redis.call('HSET', lock, field, string.format('%s %d %s %s %s', kind, expiry, number, owner, label))
  if expiry > last_expiry then redis.call('PEXPIREAT', lock, string.format('%d', expiry)) end
  for _, old in ipairs(stale) do
    if old ~= field then redis.call('HDEL', lock, old) end
  end
end

if resent then
  token = resent
elseif reentry then
  if not owned then return {'lost'} end
  if mode == 'write' and owned == 'read' then return {'upgrade'} end
  if grants >= MAX_HOLDS then return {'busy', lease} end
elseif blocked_until then
  if patience ~= '0' and (queued or waiters < MAX_WAITERS) then put(owner, 'to' .. mode, patience, ticket) end
  return {'busy', string.format('%d', blocked_until - now)}
else
  -- After a restart or a failover the counter may be behind, and the server's id differs.
  local server = server_id()
  local counted_on, last, challenge = unpack(redis.call('HMGET', counter, 'server', 'last', 'challenge'))
  if counted_on ~= server or (last + 1) % EPOCH_SIZE == 0 then
    if not challenge or challenge:sub(1, #server) ~= server then
      challenge = server .. id .. digits(now)
      redis.call('HSET', counter, 'challenge', challenge)
    end
    return {'epoch', challenge}
  end
  token = string.format('%d', last + 1)
  redis.call('HSET', counter, 'last', token)
end

if queued then stale[#stale + 1] = owner end
put(id, mode, lease, token)
return {'granted', token}
