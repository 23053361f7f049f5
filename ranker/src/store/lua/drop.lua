#!lua flags=allow-oom
-- KEYS: the position, then each table's ranks and index. ARGV: each table's name.
for n = 1, #ARGV do
  redis.call('UNLINK', KEYS[2 * n], KEYS[2 * n + 1])
  redis.call('HDEL', KEYS[1], 'count:' .. ARGV[n])
end
