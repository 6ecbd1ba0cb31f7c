#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/testing/command_call.hpp>

/// The commands on sorted sets.
namespace redlatch::detail::testing::sorted_set_commands {

using scored_member = sorted_set_value::value_type;
using member_span = std::span<const scored_member>;

inline double to_score(std::string_view text, const char* error) {
  if (const auto whole = parse_integer(text)) {
    return static_cast<double>(*whole);
  }
  const std::string terminated{text};
  char* end = nullptr;
  const double score = std::strtod(terminated.c_str(), &end);
  if (text.empty() || text.front() == ' ' || end != terminated.c_str() + text.size() ||
      std::isnan(score)) {
    refuse(error);
  }
  return score;
}

/// The scores between the bounds in the third and fourth words. `(` excludes a bound.
class score_range {
 public:
  explicit score_range(const command_call& call)
      : min_{read(call.words[2])}, max_{read(call.words[3])} {}

  [[nodiscard]] member_span within(const sorted_set_value& set) const {
    const auto from = std::ranges::partition_point(set, [this](const scored_member& each) {
      return min_.open ? each.first <= min_.score : each.first < min_.score;
    });
    const auto to = std::partition_point(from, set.end(), [this](const scored_member& each) {
      return max_.open ? each.first < max_.score : each.first <= max_.score;
    });
    return {from, to};
  }

 private:
  struct bound {
    double score;
    bool open;
  };

  static bound read(std::string_view text) {
    const bool open = text.starts_with('(');
    return {to_score(text.substr(open ? 1 : 0), "ERR min or max is not a float"), open};
  }

  bound min_;
  bound max_;
};

inline auto find_member(const sorted_set_value& set, const std::string& member) {
  return std::ranges::find(set, member, &scored_member::second);
}

inline reply members_reply(member_span members, bool with_scores) {
  reply all = array_reply();
  all.elements.reserve(members.size() * (with_scores ? 2 : 1));
  for (const auto& [score, member] : members) {
    all.elements.push_back(string_reply(member));
    if (with_scores) {
      all.elements.push_back(string_reply(format_number(score)));
    }
  }
  return all;
}

struct add_options {
  bool only_new = false;
  bool only_existing = false;
  bool only_greater = false;
  bool only_less = false;
  bool count_changes = false;
  /// The scores and members that follow the options.
  word_span pairs{};

  [[nodiscard]] bool allow(std::optional<double> old, double score) const noexcept {
    if (!old) {
      return !only_existing;
    }
    return !only_new && score != *old && (score > *old ? !only_less : !only_greater);
  }
};

inline add_options read_add_options(const command_call& call) {
  add_options options{.pairs = call.words.subspan(2)};
  const auto take = [&options](std::string_view keyword, bool& flag) {
    const bool found = !options.pairs.empty() && is_keyword(options.pairs.front(), keyword);
    options.pairs = options.pairs.subspan(found ? 1 : 0);
    flag = flag || found;
    return found;
  };
  while (take("nx", options.only_new) || take("xx", options.only_existing) ||
         take("gt", options.only_greater) || take("lt", options.only_less) ||
         take("ch", options.count_changes)) {
  }
  if (options.pairs.empty() || options.pairs.size() % 2 != 0) {
    refuse_syntax();
  }
  if (options.only_new && options.only_existing) {
    refuse("ERR XX and NX options at the same time are not compatible");
  }
  if (options.only_greater ? options.only_new || options.only_less
                           : options.only_new && options.only_less) {
    refuse("ERR GT, LT, and/or NX options at the same time are not compatible");
  }
  return options;
}

inline reply zadd(command_call& call) {
  const add_options options = read_add_options(call);
  sorted_set_value given;
  for (std::size_t at = 0; at < options.pairs.size(); at += 2) {
    given.emplace_back(to_score(options.pairs[at], "ERR value is not a valid float"),
                       options.pairs[at + 1]);
  }
  if (options.only_existing && call.find<sorted_set_value>() == nullptr) {
    return integer_reply(0);
  }
  auto& set = call.find_or_add<sorted_set_value>();
  const std::size_t size_before = set.size();
  std::size_t changes = 0;
  for (scored_member& each : given) {
    const auto old = find_member(set, each.second);
    if (options.allow(old != set.end() ? std::optional{old->first} : std::nullopt, each.first)) {
      if (old != set.end()) {
        set.erase(old);
      }
      const auto place = std::ranges::lower_bound(set, each);
      set.insert(place, std::move(each));
      ++changes;
    }
  }
  const std::size_t added = set.size() - size_before;
  if (changes > 0) {
    call.changed();
  }
  return integer_reply(options.count_changes ? changes : added);
}

template <class Predicate>
reply remove_if(const command_call& call, Predicate unwanted) {
  auto* const set = call.find<sorted_set_value>();
  const std::size_t removed = set != nullptr ? std::erase_if(*set, unwanted) : 0;
  if (removed > 0) {
    call.changed();
  }
  return integer_reply(removed);
}

inline reply zrem(command_call& call) {
  const word_span members = call.words.subspan(2);
  return remove_if(call, [members](const scored_member& each) {
    return std::ranges::find(members, each.second) != members.end();
  });
}

inline reply zremrangebyscore(command_call& call) {
  const score_range range{call};
  const member_span found = range.within(call.read<sorted_set_value>());
  if (found.empty()) {
    return integer_reply(0);
  }
  return remove_if(call, [min = found.front().first, max = found.back().first](const auto& each) {
    return each.first >= min && each.first <= max;
  });
}

inline reply zscore(command_call& call) {
  const auto& set = call.read<sorted_set_value>();
  const auto found = find_member(set, call.words[2]);
  return found != set.end() ? string_reply(format_number(found->first)) : nil_reply();
}

inline reply zrank(command_call& call) {
  const auto& set = call.read<sorted_set_value>();
  const auto found = find_member(set, call.words[2]);
  return found != set.end() ? integer_reply(found - set.begin()) : nil_reply();
}

inline reply zcard(command_call& call) {
  return integer_reply(call.read<sorted_set_value>().size());
}

inline reply zcount(command_call& call) {
  const score_range range{call};
  return integer_reply(range.within(call.read<sorted_set_value>()).size());
}

/// Only by rank.
inline reply zrange(command_call& call) {
  const bool with_scores = call.words.size() == 5 && is_keyword(call.words[4], "withscores");
  if (call.words.size() > 4 && !with_scores) {
    refuse("ERR redlatch's in-memory server knows no option of ZRANGE but WITHSCORES");
  }
  const std::int64_t first = call.integer(2);
  const std::int64_t last = call.integer(3);
  const auto& set = call.read<sorted_set_value>();
  const auto [from, to] = index_range(first, last, set.size());
  return members_reply({set.begin() + from, set.begin() + to}, with_scores);
}

inline reply zrangebyscore(command_call& call) {
  bool with_scores = false;
  std::int64_t offset = 0;
  std::int64_t count = -1;
  for (std::size_t at = 4; at < call.words.size(); ++at) {
    if (is_keyword(call.words[at], "withscores")) {
      with_scores = true;
    } else if (is_keyword(call.words[at], "limit") && at + 2 < call.words.size()) {
      offset = call.integer(++at);
      count = call.integer(++at);
    } else {
      refuse_syntax();
    }
  }
  const score_range range{call};
  member_span found = range.within(call.read<sorted_set_value>());
  // As unsigned numbers, a negative offset skips all and a negative count takes all.
  found = found.subspan(std::min(static_cast<std::size_t>(offset), found.size()));
  return members_reply(found.first(std::min(static_cast<std::size_t>(count), found.size())),
                       with_scores);
}

inline constexpr auto table = std::to_array<command_spec>({
    {"zadd", -4, zadd},
    {"zrem", -3, zrem},
    {"zremrangebyscore", 4, zremrangebyscore},
    {"zscore", 3, zscore},
    {"zrank", 3, zrank},
    {"zcard", 2, zcard},
    {"zcount", 4, zcount},
    {"zrange", -4, zrange},
    {"zrangebyscore", -4, zrangebyscore},
});

}  // namespace redlatch::detail::testing::sorted_set_commands
