#pragma once

#include <utility>

namespace redlatch::detail {

/// The end of a client waits a moment for its last releases. If this thread drops the last share of
/// a client while this object lives, that wait is left to another thread.
class non_blocking_scope {
 public:
  non_blocking_scope() noexcept : before_{std::exchange(flag(), true)} {}
  non_blocking_scope(const non_blocking_scope&) = delete;
  non_blocking_scope& operator=(const non_blocking_scope&) = delete;
  ~non_blocking_scope() { flag() = before_; }

  [[nodiscard]] static bool is_active() noexcept { return flag(); }

 private:
  static bool& flag() noexcept {
    thread_local bool active = false;
    return active;
  }

  bool before_;
};

}  // namespace redlatch::detail
