#!lua flags=allow-oom
-- KEYS: the position, the tables' names, then each table's ranks and index. ARGV: each table's name.
for n = 1, #ARGV do
  redis.call('UNLINK', KEYS[2 * n + 1], KEYS[2 * n + 2])
  redis.call('HDEL', KEYS[1], 'count:' .. ARGV[n])
  redis.call('ZREM', KEYS[2], ARGV[n])
end
