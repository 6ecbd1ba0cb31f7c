#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/detail/quorum/quorum_request.hpp>
#include <redlatch/inspection.hpp>

namespace redlatch::detail {

/// What the nodes said of one key, in the inspect script's terms.
class inspect_reply {
 public:
  inspect_reply() = default;

  explicit inspect_reply(const quorum_request& asked) : count_{asked.count()} {
    asked.for_each_result([this](const node_result& each) {
      if (!each.error && each.answer.elements.size() >= 3) {
        views_.push_back(each.answer.elements);
      }
    });
  }

  [[nodiscard]] bool is_other_type() const {
    return std::ranges::any_of(views_, [](const view& each) { return each[0].text == "other"; });
  }

  /// Whether some node has a known lock with no expiry.
  [[nodiscard]] bool is_stuck() const {
    return std::ranges::any_of(views_, [](const view& each) {
      const lock_kind kind = kind_of(each[0].text);
      return each[1].integer == -1 && kind != lock_kind::none && kind != lock_kind::foreign;
    });
  }

  /// A token that a majority lacks holds nothing, and is left out.
  [[nodiscard]] lock_info describe(std::string_view name) const {
    lock_info info{.name = std::string{name}};
    std::map<std::string_view, std::size_t> nodes_with;
    const std::size_t silent = count_.nodes - views_.size();
    for (const view& each : views_) {
      info.waiters = std::max(info.waiters, static_cast<std::size_t>(each[2].integer));
      for (std::size_t index = 3; index + 1 < each.size(); index += 2) {
        if (++nodes_with[each[index].text] + silent == count_.majority()) {
          add_owner(info, each, index);
        }
      }
    }
    return info;
  }

 private:
  using view = std::vector<reply>;
  static constexpr std::string_view permits_mark = "permits:";

  static lock_kind kind_of(std::string_view word) noexcept {
    for (const lock_kind each : {lock_kind::mutex, lock_kind::read, lock_kind::write,
                                 lock_kind::redisson, lock_kind::foreign}) {
      if (word == to_string(each)) {
        return each;
      }
    }
    return word.starts_with(permits_mark) ? lock_kind::semaphore : lock_kind::none;
  }

  static std::optional<std::chrono::milliseconds> time_of(const reply& ms) {
    return ms.integer >= 0 ? std::optional{std::chrono::milliseconds{ms.integer}} : std::nullopt;
  }

  static void add_owner(lock_info& info, const view& seen, std::size_t index) {
    const std::string& token = seen[index].text;
    const std::size_t at = token.find('@');
    info.owners.push_back(
        {token, at == std::string::npos ? "" : token.substr(at + 1), time_of(seen[index + 1])});
    info.kind = kind_of(seen[0].text);
    info.time_left = time_of(seen[1]);
    if (info.kind == lock_kind::semaphore) {
      const auto size = parse_integer(std::string_view{seen[0].text}.substr(permits_mark.size()));
      info.permits = static_cast<std::size_t>(size.value_or(0));
    }
  }

  quorum_count count_;
  std::vector<view> views_;
};

}  // namespace redlatch::detail
