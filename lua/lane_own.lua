#!lua flags=allow-oom
-- Gives a lane to an installation, unless it belongs to one.
--
-- KEYS  the lane's owner
-- ARGV  the installation
-- returns the lane's owner
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET') or ARGV[1]
