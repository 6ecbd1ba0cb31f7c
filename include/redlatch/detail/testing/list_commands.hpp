#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>

#include <redlatch/detail/testing/command_call.hpp>

/// The commands on lists.
namespace redlatch::detail::testing::list_commands {

template <bool Left>
reply push(command_call& call) {
  auto& list = call.find_or_add<list_value>();
  for (const std::string& item : call.words.subspan(2)) {
    list.insert(Left ? list.begin() : list.end(), item);
  }
  const std::size_t size = list.size();
  call.changed();
  return integer_reply(size);
}

template <bool Left>
reply pop(command_call& call) {
  if (call.words.size() > 3) {
    call.refuse_arity();
  }
  constexpr const char* bad_count = "ERR value is out of range, must be positive";
  const bool counted = call.words.size() == 3;
  std::int64_t count = counted ? to_integer(call.words[2], bad_count) : 1;
  if (count < 0) {
    refuse(bad_count);
  }
  auto* const list = call.find<list_value>();
  if (list == nullptr) {
    return nil_reply();
  }
  reply taken = array_reply();
  for (; count > 0 && !list->empty(); --count) {
    const auto item = Left ? list->begin() : std::prev(list->end());
    taken.elements.push_back(string_reply(std::move(*item)));
    list->erase(item);
  }
  if (!taken.elements.empty()) {
    call.changed();
  }
  return counted ? taken : taken.elements.front();
}

inline reply llen(command_call& call) { return integer_reply(call.read<list_value>().size()); }

inline reply lrange(command_call& call) {
  const std::int64_t first = call.integer(2);
  const std::int64_t last = call.integer(3);
  const auto& list = call.read<list_value>();
  const auto [from, to] = index_range(first, last, list.size());
  reply items = array_reply();
  std::transform(list.begin() + from, list.begin() + to, std::back_inserter(items.elements),
                 string_reply);
  return items;
}

/// The item at the index in the third word, or null.
inline std::string* item_at(const command_call& call, list_value& list) {
  const std::int64_t index = call.integer(2);
  const auto [from, to] = index_range(index, index, list.size());
  return from < to ? &*(list.begin() + from) : nullptr;
}

inline reply lindex(command_call& call) {
  auto* const list = call.find<list_value>();
  const std::string* const item = list != nullptr ? item_at(call, *list) : nullptr;
  return item != nullptr ? string_reply(*item) : nil_reply();
}

inline reply lset(command_call& call) {
  auto* const list = call.find<list_value>();
  if (list == nullptr) {
    refuse("ERR no such key");
  }
  std::string* const item = item_at(call, *list);
  if (item == nullptr) {
    refuse("ERR index out of range");
  }
  *item = call.words[3];
  call.changed();
  return call.status();
}

inline reply ltrim(command_call& call) {
  const std::int64_t first = call.integer(2);
  const std::int64_t last = call.integer(3);
  if (auto* const list = call.find<list_value>()) {
    const auto [from, to] = index_range(first, last, list->size());
    *list = list_value{list->begin() + from, list->begin() + to};
    call.changed();
  }
  return call.status();
}

inline reply lrem(command_call& call) {
  const std::int64_t most = call.integer(2);
  list_value list = call.read<list_value>();
  if (most < 0) {
    std::ranges::reverse(list);
  }
  list_value kept;
  std::int64_t removed = 0;
  for (std::string& item : list) {
    if (item == call.words[3] && (most == 0 || (removed != most && -removed != most))) {
      ++removed;
    } else {
      kept.insert(most < 0 ? kept.begin() : kept.end(), std::move(item));
    }
  }
  if (removed > 0) {
    call.find_or_add<list_value>() = std::move(kept);
    call.changed();
  }
  return integer_reply(removed);
}

inline constexpr auto table = std::to_array<command_spec>({
    {"lpush", -3, push<true>},
    {"rpush", -3, push<false>},
    {"lpop", -2, pop<true>},
    {"rpop", -2, pop<false>},
    {"llen", 2, llen},
    {"lrange", 4, lrange},
    {"lindex", 3, lindex},
    {"lset", 4, lset},
    {"ltrim", 4, ltrim},
    {"lrem", 4, lrem},
});

}  // namespace redlatch::detail::testing::list_commands
