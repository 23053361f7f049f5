#!lua flags=no-writes
-- KEYS: the tables' names. ARGV: a name, and a limit.
-- Returns the names that follow it, passing over all but the first segment of each period.
local found, last = {}, ARGV[1]
while #found < tonumber(ARGV[2]) do
  local period = string.match(last, '^(.-)|')
  last = redis.call('ZRANGE', KEYS[1], '(' .. (period and period .. '}' or last), '+', 'BYLEX', 'LIMIT', 0, 1)[1]
  if not last then
    break
  end
  found[#found + 1] = last
end
return found
