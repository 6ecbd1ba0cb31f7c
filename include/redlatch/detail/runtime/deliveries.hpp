#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <redlatch/detail/runtime/expiry_watcher.hpp>

namespace redlatch::detail {

/// The completions of asynchronous calls that wait for the engine's mutex to be released.
class deliveries {
 public:
  /// One that `only_posts` may run on any thread. The others run the user's code.
  void add(bool only_posts, callback_pool::job deliver) {
    (only_posts ? here_ : in_pool_).push_back(std::move(deliver));
  }

  [[nodiscard]] std::size_t size() const noexcept { return here_.size() + in_pool_.size(); }

  /// The pool gets its share in one piece, so that its thread wakes once.
  void run(expiry_watcher& watcher) {
    if (!in_pool_.empty()) {
      watcher.post_all(callback_queue::completions, in_pool_);
    }
    for (const auto& deliver : here_) {
      deliver();
    }
  }

 private:
  std::vector<callback_pool::job> here_;
  std::vector<callback_pool::job> in_pool_;
};

}  // namespace redlatch::detail
