-- Whether a table still has the number of members that its shard recorded. Redis loses whole keys,
-- to eviction or a stray DEL, and this is how that is noticed.
local function intact(recorded, ranks, index, prefix_len)
  if not recorded then
    return redis.call('EXISTS', ranks, index) == 0
  end
  local count = tonumber(recorded)
  return redis.call('ZCARD', ranks) == count and (prefix_len == 0 or redis.call('HLEN', index) == count)
end
