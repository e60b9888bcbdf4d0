-- The usual design, as a baseline: one call per request.
--
-- KEYS  users (a set), batches (a hash of JSON), queue
-- ARGV  user, coupon

if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 then return cjson.encode({ errno = -1, msg = 'has one' }) end
local batches = redis.call('HGETALL', KEYS[2])
for i = 2, #batches, 2 do
  local batch = cjson.decode(batches[i])
  local code = batch.online and redis.call('ZRANGE', batch.key, 0, 0)[1]
  if code then
    redis.call('ZREM', batch.key, code)
    redis.call('SADD', KEYS[1], ARGV[1])
    local claim = { uid = ARGV[1], coupon = ARGV[2], batch = batches[i - 1], code = code }
    redis.call('RPUSH', KEYS[3], cjson.encode(claim))
    return cjson.encode({ errno = 0, data = claim })
  end
end
return cjson.encode({ errno = -1, msg = 'sold out' })
