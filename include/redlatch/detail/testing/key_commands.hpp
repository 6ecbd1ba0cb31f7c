#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/testing/command_call.hpp>

/// The commands that work on a key of any type, or on none.
namespace redlatch::detail::testing::key_commands {

/// The end of a key's life, from an `amount` of `unit` milliseconds after `base`.
inline std::int64_t expiry_time(const command_call& call, std::int64_t amount, std::int64_t unit,
                                std::int64_t base) {
  const std::int64_t most = std::numeric_limits<std::int64_t>::max() / unit;
  const bool fits = unit == 1 || (amount <= most && amount >= -most);
  const auto end = fits ? checked_sum(amount * unit, base) : std::nullopt;
  if (!end) {
    refuse("ERR invalid expire time in '" + call.name() + "' command");
  }
  return *end;
}

/// Whether `letter` fits the start of a glob pattern, which is then removed.
inline bool take_glob_letter(std::string_view& pattern, char letter) {
  const auto take = [&pattern] {
    pattern.remove_prefix(pattern.front() == '\\' && pattern.size() > 1 ? 1 : 0);
    const char taken = pattern.front();
    pattern.remove_prefix(1);
    return taken;
  };
  if (pattern.front() != '[') {
    const bool any = pattern.front() == '?';
    return take() == letter || any;
  }
  const bool negated = pattern.starts_with("[^");
  pattern.remove_prefix(negated ? 2 : 1);
  bool found = false;
  while (!pattern.empty() && pattern.front() != ']') {
    const char first = take();
    char last = first;
    if (pattern.size() > 1 && pattern.front() == '-') {
      pattern.remove_prefix(1);
      last = take();
    }
    found = found || (letter >= std::min(first, last) && letter <= std::max(first, last));
  }
  pattern.remove_prefix(pattern.empty() ? 0 : 1);
  return found != negated;
}

inline bool matches_glob(std::string_view pattern, std::string_view text) {
  // Where to go on if the last star has to cover one more letter.
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      retry = {pattern, text};
    } else if (!pattern.empty() && take_glob_letter(pattern, text.front())) {
      text.remove_prefix(1);
    } else if (retry) {
      retry->second.remove_prefix(1);
      pattern = retry->first;
      text = retry->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

inline std::string type_name(const stored_value* value) {
  constexpr std::array names{"string", "hash", "list", "zset"};
  return value != nullptr ? names.at(value->data.index()) : "none";
}

inline reply del(command_call& call) {
  int count = 0;
  for (const std::string& key : call.words.subspan(1)) {
    count += call.keys.find(key, call.now()) != nullptr ? 1 : 0;
    call.keys.erase(key);
  }
  return integer_reply(count);
}

inline reply exists(command_call& call) {
  return integer_reply(std::ranges::count_if(call.words.subspan(1), [&](const std::string& key) {
    return call.keys.find(key, call.now()) != nullptr;
  }));
}

inline reply type(command_call& call) { return call.status(type_name(call.entry())); }

/// Whether the options `NX`, `XX`, `GT` and `LT` let an expiry change from `old` to `end`.
inline bool may_expire(word_span options, const std::optional<std::int64_t>& old,
                       std::int64_t end) {
  bool allowed = true;
  for (const std::string& option : options) {
    if (is_keyword(option, "nx") || is_keyword(option, "xx")) {
      allowed = allowed && old.has_value() == is_keyword(option, "xx");
    } else if (is_keyword(option, "gt")) {
      allowed = allowed && old && end > *old;
    } else if (is_keyword(option, "lt")) {
      allowed = allowed && (!old || end < *old);
    } else {
      refuse("ERR Unsupported option " + option);
    }
  }
  return allowed;
}

template <std::int64_t Unit, bool Relative>
reply expire(command_call& call) {
  const std::int64_t end = expiry_time(call, call.integer(2), Unit, Relative ? call.now() : 0);
  stored_value* const value = call.entry();
  static constexpr std::optional<std::int64_t> no_expiry;
  const auto& old = value != nullptr ? value->expires_at : no_expiry;
  if (!may_expire(call.words.subspan(3), old, end) || value == nullptr) {
    return integer_reply(0);
  }
  if (end <= call.now()) {
    call.keys.erase(call.key());
  } else {
    value->expires_at = end;
    call.changed();
  }
  return integer_reply(1);
}

template <std::int64_t Unit>
reply ttl(command_call& call) {
  const stored_value* const value = call.entry();
  if (value == nullptr || !value->expires_at) {
    return integer_reply(value == nullptr ? -2 : -1);
  }
  return integer_reply((*value->expires_at - call.now() + (Unit / 2)) / Unit);
}

inline reply persist(command_call& call) {
  stored_value* const value = call.entry();
  if (value == nullptr || !value->expires_at) {
    return integer_reply(0);
  }
  value->expires_at.reset();
  call.changed();
  return integer_reply(1);
}

inline reply matching_keys(const command_call& call, std::string_view pattern,
                           std::string_view type) {
  reply found = array_reply();
  for (const auto& [key, value] : call.keys.all(call.now())) {
    if (matches_glob(pattern, key) && (type.empty() || is_keyword(type, type_name(&value)))) {
      found.elements.push_back(string_reply(key));
    }
  }
  return found;
}

inline reply keys(command_call& call) { return matching_keys(call, call.words[1], {}); }

/// Gives every key at once. `COUNT` is only a hint, also to Redis.
inline reply scan(command_call& call) {
  to_integer(call.words[1], "ERR invalid cursor");
  std::string_view pattern = "*";
  std::string_view type;
  for (std::size_t at = 2; at < call.words.size(); at += 2) {
    const bool has_value = at + 1 < call.words.size();
    if (has_value && is_keyword(call.words[at], "match")) {
      pattern = call.words[at + 1];
    } else if (has_value && is_keyword(call.words[at], "type")) {
      type = call.words[at + 1];
    } else if (!has_value || !is_keyword(call.words[at], "count") || call.integer(at + 1) < 1) {
      refuse_syntax();
    }
  }
  return {.type = reply_type::array,
          .elements = {string_reply("0"), matching_keys(call, pattern, type)}};
}

inline reply dbsize(command_call& call) { return integer_reply(call.keys.all(call.now()).size()); }

inline reply flush(command_call& call) {
  for (const reply& key : matching_keys(call, "*", {}).elements) {
    call.keys.erase(key.text);
  }
  return call.status();
}

inline reply time(command_call& call) {
  constexpr std::int64_t per_second = 1'000'000;
  reply both = array_reply();
  both.elements.reserve(2);
  both.elements.push_back(string_reply(std::to_string(call.time.count() / per_second)));
  both.elements.push_back(string_reply(std::to_string(call.time.count() % per_second)));
  return both;
}

inline reply ping(command_call& call) {
  return call.words.size() > 1 ? string_reply(call.words[1]) : call.status("PONG");
}

/// The server does not know its subscribers, so it counts none.
template <bool Sharded>
reply publish(command_call& call) {
  call.messages.push_back({call.words[1], call.words[2], Sharded});
  return integer_reply(0);
}

inline constexpr auto table = std::to_array<command_spec>({
    {"del", -2, del, key_words::all},
    {"unlink", -2, del, key_words::all},
    {"exists", -2, exists, key_words::all},
    {"type", 2, type},
    {"expire", -3, expire<1000, true>},
    {"pexpire", -3, expire<1, true>},
    {"expireat", -3, expire<1000, false>},
    {"pexpireat", -3, expire<1, false>},
    {"ttl", 2, ttl<1000>},
    {"pttl", 2, ttl<1>},
    {"persist", 2, persist},
    {"keys", 2, keys, key_words::none},
    {"scan", -2, scan, key_words::none},
    {"dbsize", 1, dbsize, key_words::none},
    {"flushall", -1, flush, key_words::none},
    {"flushdb", -1, flush, key_words::none},
    {"time", 1, time, key_words::none},
    {"ping", -1, ping, key_words::none},
    {"publish", 3, publish<false>, key_words::none},
    {"spublish", 3, publish<true>, key_words::none},
});

}  // namespace redlatch::detail::testing::key_commands
