#!lua flags=no-writes
-- KEYS: a registry. Returns its fields, and the server's time, by which every gateway reads a lease.
return { redis.call('HGETALL', KEYS[1]), redis.call('TIME') }
