-- Whether a table still has the number of members that its shard recorded. Redis loses whole keys,
-- to eviction or a stray DEL, and this is how that is noticed.
local function intact(recorded, ranks, index, prefix_len)
  local count = tonumber(recorded or 0)
  return redis.call('ZCARD', ranks) == count and (prefix_len == 0 or redis.call('HLEN', index) == count)
end
