--lua_file{R"lua(
-- Writes replies as one string, which a receipt can keep. Each is a type, a number and a space,
-- then a string's bytes or an array's elements: `_ `, `:<n> `, `$<size> `, `-<size> `, `*<count> `.

-- If an answer went past the client's own limits, the client could never learn the outcome.
local bytes_left = 8 * 1024 * 1024

local function append_reply(parts, value)
  local kind, text = type(value)
  if kind == 'number' then
    text = string.format(':%.0f ', value)
  elseif kind == 'string' then
    text = '$' .. #value .. ' ' .. value
  elseif kind ~= 'table' then
    text = '_ '
  elseif value.digits then
    text = ':' .. value.digits .. ' '
  elseif value.ok or value.err then
    text = (value.ok and '$' or '-') .. #(value.ok or value.err) .. ' ' .. (value.ok or value.err)
  else
    text = '*' .. #value .. ' '
  end
  parts[#parts + 1] = text
  bytes_left = bytes_left - #text
  for index = 1, kind == 'table' and #value or 0 do
    if bytes_left < 0 then return end
    append_reply(parts, value[index])
  end
end

local function encode_reply(value)
  local parts, had = {}, bytes_left
  append_reply(parts, value)
  -- A number is shorter than the message, and the library's own commands must get theirs.
  if bytes_left >= 0 or type(value) == 'number' then return table.concat(parts) end
  bytes_left = had
  local message = 'ERR the command ran, but the replies of one call are limited to 8 MiB'
  return '-' .. #message .. ' ' .. message
end
--)lua"}
