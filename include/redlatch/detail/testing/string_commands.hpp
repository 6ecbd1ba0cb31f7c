#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include <redlatch/detail/testing/command_call.hpp>
#include <redlatch/detail/testing/key_commands.hpp>

/// The commands on strings and counters.
namespace redlatch::detail::testing::string_commands {

inline reply get(command_call& call) {
  const std::string* const value = call.find<std::string>();
  return value != nullptr ? string_reply(*value) : nil_reply();
}

/// As `key_commands::expiry_time`, but the amount must be above zero.
inline std::int64_t future_time(const command_call& call, std::size_t index, std::int64_t unit,
                                std::int64_t base) {
  const std::int64_t amount = call.integer(index);
  if (amount <= 0) {
    refuse("ERR invalid expire time in '" + call.name() + "' command");
  }
  return key_commands::expiry_time(call, amount, unit, base);
}

struct set_options {
  bool if_absent = false;
  bool if_present = false;
  bool get = false;
  bool keep_ttl = false;
  std::optional<std::int64_t> expires_at{};
};

inline set_options read_set_options(const command_call& call) {
  set_options options;
  std::string expiry;
  std::size_t amount_at = 0;
  for (std::size_t at = 3; at < call.words.size(); ++at) {
    const std::string word = lower_case(call.words[at]);
    const bool is_expiry = word == "px" || word == "ex" || word == "pxat" || word == "exat";
    if (word == "nx" && !options.if_present) {
      options.if_absent = true;
    } else if (word == "xx" && !options.if_absent) {
      options.if_present = true;
    } else if (word == "get") {
      options.get = true;
    } else if (word == "keepttl" && expiry.empty()) {
      options.keep_ttl = true;
    } else if (is_expiry && !options.keep_ttl && (expiry.empty() || expiry == word) &&
               at + 1 < call.words.size()) {
      expiry = word;
      amount_at = ++at;
    } else {
      refuse_syntax();
    }
  }
  if (!expiry.empty()) {
    options.expires_at = future_time(call, amount_at, expiry.starts_with('p') ? 1 : 1000,
                                     expiry.ends_with("at") ? 0 : call.now());
  }
  return options;
}

inline reply set(command_call& call) {
  const set_options options = read_set_options(call);
  reply old_value = options.get ? get(call) : nil_reply();
  const stored_value* const old = call.entry();
  if (old != nullptr ? options.if_absent : options.if_present) {
    return old_value;
  }
  const bool keeps = options.keep_ttl && old != nullptr;
  call.keys.put(call.key(), {call.words[2], keeps ? old->expires_at : options.expires_at});
  return options.get ? old_value : call.status();
}

inline reply setnx(command_call& call) {
  if (call.entry() != nullptr) {
    return integer_reply(0);
  }
  call.keys.put(call.key(), {call.words[2]});
  return integer_reply(1);
}

template <std::int64_t Unit>
reply setex(command_call& call) {
  const std::int64_t end = future_time(call, 2, Unit, call.now());
  call.keys.put(call.key(), {call.words[3], end});
  return call.status();
}

inline reply getset(command_call& call) {
  reply old = get(call);
  call.keys.put(call.key(), {call.words[2]});
  return old;
}

inline reply getdel(command_call& call) {
  reply old = get(call);
  call.keys.erase(call.key());
  return old;
}

inline reply mget(command_call& call) {
  reply values = array_reply();
  for (const std::string& key : call.words.subspan(1)) {
    const stored_value* const found = call.keys.find(key, call.now());
    const auto* const text = found != nullptr ? std::get_if<std::string>(&found->data) : nullptr;
    values.elements.push_back(text != nullptr ? string_reply(*text) : nil_reply());
  }
  return values;
}

inline reply mset(command_call& call) {
  if (call.words.size() % 2 == 0) {
    call.refuse_arity();
  }
  for (std::size_t at = 1; at < call.words.size(); at += 2) {
    call.keys.put(call.words[at], {call.words[at + 1]});
  }
  return call.status();
}

inline reply append(command_call& call) {
  const std::size_t size = call.find_or_add<std::string>().append(call.words[2]).size();
  call.changed();
  return integer_reply(size);
}

inline reply length(command_call& call) { return integer_reply(call.read<std::string>().size()); }

inline reply getrange(command_call& call) {
  const std::int64_t first = call.integer(2);
  const std::int64_t last = call.integer(3);
  const auto& text = call.read<std::string>();
  if (first < 0 && last < first) {
    return string_reply({});
  }
  // Unlike in a list, an end before the start of the string selects the first byte.
  const auto [from, to] =
      index_range(first, std::max(last, -static_cast<std::int64_t>(text.size())), text.size());
  return string_reply({text.begin() + from, text.begin() + to});
}

inline std::int64_t counter_sum(std::int64_t value, std::int64_t step) {
  const auto sum = checked_sum(value, step);
  if (!sum) {
    refuse("ERR increment or decrement would overflow");
  }
  return *sum;
}

template <int Sign>
reply increment(command_call& call) {
  const std::int64_t step = call.words.size() > 2 ? call.integer(2) : 1;
  if (Sign < 0 && step == std::numeric_limits<std::int64_t>::min()) {
    refuse("ERR decrement would overflow");
  }
  const std::string* const old = call.find<std::string>();
  const std::int64_t sum = counter_sum(old != nullptr ? to_integer(*old) : 0, Sign * step);
  call.find_or_add<std::string>() = std::to_string(sum);
  call.changed();
  return integer_reply(sum);
}

inline constexpr auto table = std::to_array<command_spec>({
    {"get", 2, get},
    {"set", -3, set},
    {"setnx", 3, setnx},
    {"setex", 4, setex<1000>},
    {"psetex", 4, setex<1>},
    {"getset", 3, getset},
    {"getdel", 2, getdel},
    {"mget", -2, mget, key_words::all},
    {"mset", -3, mset, key_words::every_other},
    {"append", 3, append},
    {"strlen", 2, length},
    {"getrange", 4, getrange},
    {"incr", 2, increment<1>},
    {"decr", 2, increment<-1>},
    {"incrby", 3, increment<1>},
    {"decrby", 3, increment<-1>},
});

}  // namespace redlatch::detail::testing::string_commands
