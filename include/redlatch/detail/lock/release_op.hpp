#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <functional>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/quorum/quorum_request.hpp>
#include <redlatch/release_result.hpp>

namespace redlatch::detail {

/// As `awaited_until`: the caller does not wait at all.
inline constexpr clock::time_point not_awaited{};

struct release_options {
  /// False gives the lock to no waiter.
  bool hand_over = true;
  /// When its caller stops waiting for the answer. It then goes on in the background, and the
  /// client's next acquire of the name must allow for it.
  clock::time_point awaited_until = never;
};

/// One release of a token. It has a part for each request that its keys need, and adds up the first
/// answers to those into the result. Retries come after that, and change nothing here.
struct release_op {
  /// The failure says why a release is unconfirmed.
  using listener = std::function<void(release_result, const failure&)>;

  hold_ptr hold;
  release_options options;
  listener on_done;
  clock::time_point started_at;
  /// No key of the hold can last beyond this, unless a lost request runs late.
  clock::time_point expires;
  std::size_t open_parts = 1;
  /// An earlier request got no answer, and may have released it.
  bool may_have_run = false;
  release_result result = release_result::released;
  failure cause{};

  [[nodiscard]] clock::time_point in_background_from() const noexcept {
    return std::max(started_at, options.awaited_until);
  }

  void on_decision(const quorum_request& asked) {
    quorum_count count = asked.count();
    // After a request that got no answer, "not held" is what success looks like. A proxy says the
    // same of names that were repaired on several of its servers.
    asked.for_each_result([&](const node_result& each) {
      if (each.no() &&
          (each.may_have_run || may_have_run || hold->needs_release_by_name_on(each.node))) {
        --count.no;
        ++count.yes;
      }
    });
    if (count.denied()) {
      finish_part(release_result::lost);
    } else if (count.majority_replied()) {
      finish_part(release_result::released);
    } else {
      finish_part(release_result::unconfirmed, asked.cause());
    }
  }

  void finish_part(release_result part, failure why = {}) {
    assert(open_parts > 0);
    if (part != release_result::released && result != release_result::lost) {
      result = part;
      cause = std::move(why);
    }
    if (--open_parts == 0 && on_done) {
      std::exchange(on_done, nullptr)(result, cause);
    }
  }
};

}  // namespace redlatch::detail
