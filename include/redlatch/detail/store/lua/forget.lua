--lua_file{R"lua(
-- Deletes the record of a key of `once`.
-- KEYS: the lock's key, which takes a proxy to the record's server; the record
-- Yes:  1 if there was one, or 0
return redis.call('DEL', KEYS[2])
--)lua"}
