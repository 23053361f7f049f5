#!lua flags=allow-oom
-- KEYS: a registry. ARGV: a field and the value that it must have, then fields and their new values.
-- An empty value stands for none. It runs when memory is full, since a sweep is how that is cured.
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then
  return 0
end
for at = 3, #ARGV, 2 do
  if ARGV[at + 1] == '' then
    redis.call('HDEL', KEYS[1], ARGV[at])
  else
    redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1])
  end
end
return 1
