#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "faults/clients.hpp"
#include "support/server.hpp"

namespace redlatch::faults {

inline reply to_reply(const test::answer& given) {
  reply result{.integer = given.integer, .text = given.text};
  switch (given.type) {
    case test::answer::kind::nil:
      result.type = reply_type::nil;
      break;
    case test::answer::kind::integer:
      result.type = reply_type::integer;
      break;
    case test::answer::kind::text:
      result.type = reply_type::string;
      break;
    case test::answer::kind::error:
      result.type = reply_type::error;
      break;
    case test::answer::kind::array:
      result.type = reply_type::array;
      break;
  }
  for (const test::answer& each : given.elements) {
    result.elements.push_back(to_reply(each));
  }
  return result;
}

/// A path to a real server on which a test can change commands and replies.
class tampered_path {
 public:
  using handler = std::function<reply(const command&)>;

  explicit tampered_path(const test::server& target) : target_{target} { mend(); }
  tampered_path(const tampered_path&) = delete;
  tampered_path& operator=(const tampered_path&) = delete;

  // A connection's thread may outlive its client by a command.
  ~tampered_path() { tamper(unreachable); }

  static reply unreachable(const command& /*words*/) { return {.text = "cut off"}; }

  [[nodiscard]] relay connection() const {
    return {[shared = shared_](const command& words) {
      const std::scoped_lock guard{shared->mutex};
      return shared->current(words);
    }};
  }

  [[nodiscard]] reply pass_on(const command& words) const {
    return to_reply(target_.try_call(words));
  }

  /// Gives every command to `instead` from now on.
  void tamper(handler instead) {
    const std::scoped_lock guard{shared_->mutex};
    shared_->current = std::move(instead);
  }

  /// Lets commands pass unchanged.
  void mend() {
    tamper([this](const command& words) { return pass_on(words); });
  }

 private:
  struct state {
    std::mutex mutex;
    handler current;
  };

  const test::server& target_;
  std::shared_ptr<state> shared_ = std::make_shared<state>();
};

/// Where `EVAL` and `EVALSHA` have their count of keys, which the keys and arguments follow.
inline constexpr std::size_t key_count_at = 2;

inline bool is_script(const command& words) { return words.front().starts_with("EVAL"); }

}  // namespace redlatch::faults
