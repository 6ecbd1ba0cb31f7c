--lua_file{R"lua(
-- Deletes the record of a key of `once`.
-- KEYS: the lock's key, except on a Cluster; the record
-- Yes:  1 if there was one, or 0
return redis.call('DEL', KEYS[#KEYS])
--)lua"}
