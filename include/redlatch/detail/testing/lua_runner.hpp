#pragma once

#include <lua.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/testing/command_call.hpp>
#include <redlatch/detail/util/sha1.hpp>

static_assert(LUA_VERSION_NUM == 501, "redlatch::testing needs Lua 5.1, the version inside Redis");

namespace redlatch::detail::testing {

/// Runs scripts as Redis 7.0 does: with its `redis` table, its conversions and its errors, and with
/// no global variables. It keeps compiled scripts and no data, so servers on one thread can share
/// it.
///
/// Lua reports an error with `longjmp`, which skips destructors. So a function that Lua calls does
/// its C++ work in a second function, and raises the error after that has returned.
class lua_runner {
 public:
  /// Runs a command for a script, and says whether its reply is a status. It must not throw.
  using command_handler = std::function<reply(word_span words, bool& is_status)>;

  lua_runner() : state_{luaL_newstate(), &lua_close} {
    if (!state_) {
      throw std::bad_alloc{};
    }
    lua_State* const lua = state_.get();
    luaL_openlibs(lua);
    luaL_loadbuffer(lua, setup.data(), setup.size(), "=setup");
    for (const lua_CFunction function : {&call_from_lua<true>, &call_from_lua<false>}) {
      lua_pushlightuserdata(lua, this);
      lua_pushcclosure(lua, function, 1);
    }
    lua_call(lua, 2, 3);
  }
  lua_runner(const lua_runner&) = delete;
  lua_runner& operator=(const lua_runner&) = delete;
  ~lua_runner() = default;

  /// Compiles a script, unless that has been done, and gives its SHA-1. Refuses one that does not
  /// parse.
  const std::string& load(const std::string& source) {
    if (const auto known = hashes_.find(source); known != hashes_.end()) {
      return known->second;
    }
    lua_State* const lua = state_.get();
    if (luaL_loadbuffer(lua, source.data(), source.size(), "@user_script") != 0) {
      const std::string cause{text_at(-1)};
      lua_pop(lua, 1);
      refuse("ERR Error compiling script (new function): " + cause);
    }
    lua_pushvalue(lua, environment_index);
    lua_setfenv(lua, -2);
    const std::string& sha = hashes_[source] = sha1_hex(source);
    scripts_.emplace(sha, luaL_ref(lua, LUA_REGISTRYINDEX));
    return sha;
  }

  /// Runs a script that has been loaded.
  reply run(const std::string& sha, word_span keys, word_span arguments,
            const command_handler& handler) {
    lua_State* const lua = state_.get();
    handler_ = &handler;
    set_global("KEYS", keys);
    set_global("ARGV", arguments);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, scripts_.at(sha));
    const bool failed = lua_pcall(lua, 0, 1, error_handler_index) != 0;
    reply result = read_reply(0);
    if (failed) {
      result = error_reply(result.text + " script: " + sha + ", on " +
                           field("place").value_or("?") + ".");
    }
    lua_settop(lua, error_handler_index);
    return result;
  }

 private:
  // The results of `setup`, which stay at the bottom of the stack.
  static constexpr int globals_index = 1;
  static constexpr int environment_index = 2;
  static constexpr int error_handler_index = 3;
  static constexpr int max_depth = 100;

  static constexpr std::string_view setup = R"lua(
local raising_call, protected_call = ...
local globals = {redis = {call = raising_call, pcall = protected_call}}
function globals.redis.status_reply(text) return {ok = text} end
function globals.redis.error_reply(text) return {err = text} end
for name in string.gmatch([[assert error getmetatable ipairs math next pairs rawequal rawget rawset
    select setmetatable string table tonumber tostring type unpack xpcall]], '%S+') do
  globals[name] = _G[name]
end
local function with_text_error(ok, ...)
  local first = ...
  if not ok and type(first) == 'table' and first.err then return false, first.err end
  return ok, ...
end
function globals.pcall(...) return with_text_error(pcall(...)) end
setmetatable(globals, {__index = function(_, name)
  error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
end})
local environment = setmetatable({}, {__index = globals, __newindex = function()
  error('Attempt to modify a readonly table', 2)
end})
local function on_error(cause)
  local level = 2
  while (debug.getinfo(level, 'S') or {source = '@user_script'}).source ~= '@user_script' do
    level = level + 1
  end
  local line = (debug.getinfo(level, 'l') or {}).currentline or 1
  local text = type(cause) == 'table' and cause.err or 'ERR ' .. tostring(cause)
  return {err = text, place = '@user_script:' .. line}
end
return globals, environment, on_error
)lua";

  template <bool Raises>
  static int call_from_lua(lua_State* lua) {
    auto* const self = static_cast<lua_runner*>(lua_touserdata(lua, lua_upvalueindex(1)));
    const bool succeeded = self->call_and_push();
    return succeeded || !Raises ? 1 : lua_error(lua);
  }

  /// Runs the command on the stack and pushes its reply. Returns false if that is an error.
  bool call_and_push() {
    bool is_status = false;
    const char* const problem = read_command();
    const reply result =
        problem != nullptr ? error_reply(problem) : (*handler_)({words_.data(), count_}, is_status);
    push_reply(result, is_status);
    return result.type != reply_type::error;
  }

  /// Returns an error text, or null.
  const char* read_command() {
    lua_State* const lua = state_.get();
    count_ = static_cast<std::size_t>(lua_gettop(lua));
    words_.resize(std::max(words_.size(), count_));
    for (std::size_t at = 0; at < count_; ++at) {
      const int index = static_cast<int>(at) + 1;
      if (lua_type(lua, index) == LUA_TNUMBER) {
        words_[at] = format_number(lua_tonumber(lua, index));
      } else if (lua_type(lua, index) == LUA_TSTRING) {
        words_[at] = text_at(index);
      } else {
        return "ERR Lua redis lib command arguments must be strings or integers";
      }
    }
    return count_ == 0 ? "ERR Please specify at least one argument for this redis lib call"
                       : nullptr;
  }

  [[nodiscard]] std::string_view text_at(int index) const {
    std::size_t size = 0;
    const char* const text = lua_tolstring(state_.get(), index, &size);
    return {text, size};
  }

  void push_text(std::string_view text) { lua_pushlstring(state_.get(), text.data(), text.size()); }

  void set_global(const char* name, word_span words) {
    lua_State* const lua = state_.get();
    lua_createtable(lua, static_cast<int>(words.size()), 0);
    int index = 0;
    for (const std::string& word : words) {
      push_text(word);
      lua_rawseti(lua, -2, ++index);
    }
    lua_setfield(lua, globals_index, name);
  }

  void push_reply(const reply& value, bool is_status) {
    lua_State* const lua = state_.get();
    if (value.type == reply_type::error || is_status) {
      lua_createtable(lua, 0, 1);
      push_text(value.text);
      lua_setfield(lua, -2, value.type == reply_type::error ? "err" : "ok");
    } else if (value.type == reply_type::integer) {
      lua_pushnumber(lua, static_cast<lua_Number>(value.integer));
    } else if (value.type == reply_type::string) {
      push_text(value.text);
    } else if (value.type == reply_type::array) {
      lua_createtable(lua, static_cast<int>(value.elements.size()), 0);
      int index = 0;
      for (const reply& each : value.elements) {
        push_reply(each, false);
        lua_rawseti(lua, -2, ++index);
      }
    } else {
      lua_pushboolean(lua, 0);
    }
  }

  /// A string field of the value on top of the stack, if that is a table.
  std::optional<std::string> field(const char* name) {
    lua_State* const lua = state_.get();
    std::optional<std::string> text;
    if (lua_type(lua, -1) == LUA_TTABLE) {
      lua_pushstring(lua, name);
      lua_rawget(lua, -2);
      if (lua_type(lua, -1) == LUA_TSTRING) {
        text = text_at(-1);
      }
      lua_pop(lua, 1);
    }
    return text;
  }

  /// Converts the value on top of the stack, and leaves it there.
  reply read_reply(int depth) {
    lua_State* const lua = state_.get();
    switch (lua_type(lua, -1)) {
      case LUA_TSTRING:
        return string_reply(std::string{text_at(-1)});
      case LUA_TNUMBER: {
        const double number = lua_tonumber(lua, -1);
        return integer_reply(std::abs(number) < 0x1p63 ? static_cast<std::int64_t>(number)
                                                       : std::numeric_limits<std::int64_t>::min());
      }
      case LUA_TBOOLEAN:
        return lua_toboolean(lua, -1) != 0 ? integer_reply(1) : nil_reply();
      case LUA_TTABLE:
        return read_table(depth);
      default:
        return nil_reply();
    }
  }

  reply read_table(int depth) {
    lua_State* const lua = state_.get();
    if (depth > max_depth || lua_checkstack(lua, 2) == 0) {
      return error_reply("ERR reached lua stack limit");
    }
    if (auto text = field("err")) {
      return error_reply(std::move(*text));
    }
    if (auto text = field("ok")) {
      return string_reply(std::move(*text));
    }
    reply items = array_reply();
    for (int index = 1; lua_rawgeti(lua, -1, index), lua_type(lua, -1) != LUA_TNIL; ++index) {
      items.elements.push_back(read_reply(depth + 1));
      lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    return items;
  }

  std::unique_ptr<lua_State, void (*)(lua_State*)> state_;
  /// From each SHA-1 to the script's place in Lua's registry.
  std::map<std::string, int> scripts_;
  /// From each script's text to its SHA-1.
  std::map<std::string, std::string> hashes_;
  const command_handler* handler_ = nullptr;
  /// The first `count_` are the command that a script is running. The rest keep their memory.
  command words_;
  std::size_t count_ = 0;
};

}  // namespace redlatch::detail::testing
