#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <redlatch/detail/testing/command_call.hpp>
#include <redlatch/detail/testing/string_commands.hpp>

/// The commands on hashes.
namespace redlatch::detail::testing::hash_commands {

inline reply value_of(const hash_value& hash, const std::string& field) {
  const auto found = std::ranges::find(hash, field, &hash_value::value_type::first);
  return found != hash.end() ? string_reply(found->second) : nil_reply();
}

/// Returns whether the field is new.
inline bool store(const command_call& call, const std::string& field, const std::string& value) {
  auto& hash = call.find_or_add<hash_value>();
  const auto found = std::ranges::find(hash, field, &hash_value::value_type::first);
  const bool added = found == hash.end();
  if (added) {
    hash.emplace_back(field, value);
  } else {
    found->second = value;
  }
  call.changed();
  return added;
}

inline reply hset(command_call& call) {
  if (call.words.size() % 2 != 0) {
    call.refuse_arity();
  }
  int added = 0;
  for (std::size_t at = 2; at < call.words.size(); at += 2) {
    added += store(call, call.words[at], call.words[at + 1]) ? 1 : 0;
  }
  return integer_reply(added);
}

inline reply hmset(command_call& call) {
  hset(call);
  return call.status();
}

inline reply hget(command_call& call) { return value_of(call.read<hash_value>(), call.words[2]); }

inline reply hexists(command_call& call) {
  return integer_reply(hget(call).type != reply_type::nil);
}

inline reply hsetnx(command_call& call) {
  return hget(call).type == reply_type::nil ? hset(call) : integer_reply(0);
}

inline reply hmget(command_call& call) {
  reply values = array_reply();
  for (const std::string& field : call.words.subspan(2)) {
    values.elements.push_back(value_of(call.read<hash_value>(), field));
  }
  return values;
}

inline reply hdel(command_call& call) {
  auto* const hash = call.find<hash_value>();
  if (hash == nullptr) {
    return integer_reply(0);
  }
  const word_span fields = call.words.subspan(2);
  const auto removed = std::erase_if(*hash, [fields](const auto& each) {
    return std::ranges::find(fields, each.first) != fields.end();
  });
  if (removed > 0) {
    call.changed();
  }
  return integer_reply(removed);
}

inline reply hlen(command_call& call) { return integer_reply(call.read<hash_value>().size()); }

template <bool Fields, bool Values>
reply list(command_call& call) {
  reply all = array_reply();
  for (const auto& [field, value] : call.read<hash_value>()) {
    if (Fields) {
      all.elements.push_back(string_reply(field));
    }
    if (Values) {
      all.elements.push_back(string_reply(value));
    }
  }
  return all;
}

inline reply hincrby(command_call& call) {
  const std::int64_t step = call.integer(3);
  const reply old = hget(call);
  const std::int64_t sum = string_commands::counter_sum(
      old.type == reply_type::nil ? 0 : to_integer(old.text, "ERR hash value is not an integer"),
      step);
  store(call, call.words[2], std::to_string(sum));
  return integer_reply(sum);
}

inline constexpr auto table = std::to_array<command_spec>({
    {"hset", -4, hset},
    {"hmset", -4, hmset},
    {"hsetnx", 4, hsetnx},
    {"hget", 3, hget},
    {"hmget", -3, hmget},
    {"hexists", 3, hexists},
    {"hdel", -3, hdel},
    {"hlen", 2, hlen},
    {"hkeys", 2, list<true, false>},
    {"hvals", 2, list<false, true>},
    {"hgetall", 2, list<true, true>},
    {"hincrby", 4, hincrby},
});

}  // namespace redlatch::detail::testing::hash_commands
