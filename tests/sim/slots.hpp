#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/testing/command_table.hpp>

namespace redlatch::sim {

/// The words of a command that are keys, which decide where a Cluster runs it.
inline std::vector<std::string_view> keys_of(detail::testing::word_span words) {
  using namespace detail::testing;
  if (words.size() > 2 && (is_keyword(words[0], "evalsha") || is_keyword(words[0], "eval"))) {
    const auto count = static_cast<std::size_t>(detail::parse_integer(words[2]).value_or(0));
    const word_span keys = words.subspan(3, std::min(count, words.size() - 3));
    return {keys.begin(), keys.end()};
  }
  const command_spec* const spec = find_command(words[0]);
  key_words which = is_keyword(words[0], "watch") ? key_words::all : key_words::none;
  which = spec != nullptr ? spec->keys : which;
  std::vector<std::string_view> keys;
  for (std::size_t at = 1; at < words.size() && which != key_words::none;
       at += which == key_words::every_other ? 2 : 1) {
    keys.emplace_back(words[at]);
    which = which == key_words::first ? key_words::none : which;
  }
  return keys;
}

/// Which of a Cluster's two masters serves each slot, and what each says to a command for it.
class slot_map {
 public:
  /// Whether the server that is asked has a key.
  using key_test = std::function<bool(std::string_view)>;

  /// The slot whose keys are moving from its owner to the other master.
  std::optional<int> migrating;

  [[nodiscard]] static std::size_t first_owner(int slot) { return slot % 2 == 1 ? 1 : 0; }

  [[nodiscard]] std::size_t owner(int slot) const {
    const auto found = moved_.find(slot);
    return found != moved_.end() ? found->second : first_owner(slot);
  }

  void finish_migration(int slot) {
    const std::size_t target = 1 - owner(slot);
    moved_[slot] = target;
    migrating.reset();
  }

  /// The error with which a master refuses a command, if it does. A redirect names the other one.
  [[nodiscard]] std::optional<std::string> refusal(std::size_t server,
                                                   detail::testing::word_span words, bool asking,
                                                   const key_test& has_key) const {
    const std::vector<std::string_view> keys = keys_of(words);
    if (keys.empty()) {
      return std::nullopt;
    }
    const int slot = detail::hash_slot(keys.front());
    if (std::ranges::any_of(keys, [slot](auto key) { return detail::hash_slot(key) != slot; })) {
      return "CROSSSLOT Keys in request don't hash to the same slot";
    }
    const bool owns = owner(slot) == server;
    if (!owns && (migrating != slot || !asking)) {
      return "MOVED " + std::to_string(slot);
    }
    if (migrating != slot || std::ranges::all_of(keys, has_key)) {
      return std::nullopt;
    }
    if (owns && std::ranges::none_of(keys, has_key)) {
      return "ASK " + std::to_string(slot);
    }
    if (keys.size() == 1) {
      return std::nullopt;
    }
    return "TRYAGAIN Multiple keys request during rehashing of slot";
  }

 private:
  std::map<int, std::size_t> moved_;
};

}  // namespace redlatch::sim
