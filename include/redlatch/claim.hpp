#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/lease.hpp>

namespace redlatch {

/// The largest result of `once`, and the largest fingerprint, in bytes.
inline constexpr std::size_t max_result_size = std::size_t{1} << 20U;
inline constexpr std::size_t max_fingerprint_size = std::size_t{64} << 10U;

namespace detail {

/// What `client_interface::try_claim` found.
struct first_look {
  /// Not empty if it took the lock and counted an attempt.
  lease held;
  /// The `record_field`s from before that.
  std::vector<reply> record;
};

/// What is stored about a key of `once`, beside its result.
struct once_record {
  std::string key;
  std::string fingerprint;
  int attempt = 0;

  /// The commands that store it for `ttl`, with a result unless that is null.
  [[nodiscard]] std::vector<command> writes(std::chrono::milliseconds ttl,
                                            const std::string_view* result = nullptr) const {
    command store{"HSET", key, "attempt", std::to_string(attempt)};
    const auto add = [&store](std::string field, std::string value) {
      store.push_back(std::move(field));
      store.push_back(std::move(value));
    };
    if (!fingerprint.empty()) {
      add("fingerprint", fingerprint);
    }
    if (result != nullptr) {
      add("result", std::string{*result});
    }
    return {store, {"PEXPIRE", key, std::to_string(ttl.count())}};
  }
};

}  // namespace detail

/// What `once::begin` gives: a key's result, or else the sole right to make it. It is move-only. If
/// it is dropped unfinished, that right passes to the next caller.
class [[nodiscard]] claim {
 public:
  /// An empty claim, which is not done and holds nothing.
  claim() noexcept = default;

  /// Whether the work has been done, so that there is a result.
  [[nodiscard]] bool done() const noexcept { return done_ && done_->load(); }

  /// The result. Throws `errc::invalid_argument` unless `done()`.
  [[nodiscard]] const std::string& result() const& {
    if (!done()) {
      throw error{errc::invalid_argument, "redlatch: the claim has no result; ask done() first"};
    }
    return result_;
  }
  [[nodiscard]] std::string result() const&& { return result(); }

  /// 1 for the first runner of the key. If it is more, an earlier runner died or failed, and may
  /// have done some of its work outside Redis. 0 if the claim came with its result.
  [[nodiscard]] int attempt() const noexcept { return record_.attempt; }

  /// The renewed hold that keeps other callers waiting. It is empty once there is nothing to do.
  [[nodiscard]] redlatch::lease& lease() noexcept { return lease_; }
  [[nodiscard]] const redlatch::lease& lease() const noexcept { return lease_; }

  /// Stores the result, runs the commands and releases, in one step. It returns the commands'
  /// replies, and fails as `lease::commit` does: after a loss it throws `errc::lease_lost` and
  /// stores nothing. Afterwards the claim is `done()`.
  std::vector<reply> finish(std::string_view result, command_list commands = {}) {
    return async_finish(result, std::move(commands)).get();
  }
  operation<std::vector<reply>> async_finish(std::string_view result, command_list commands = {}) {
    const detail::client_ptr& owner = detail::access::client_of(lease_);
    if (!owner) {
      return detail::failed_operation<std::vector<reply>>(
          errc::lease_lost, "redlatch: the claim holds nothing: it is done, released or moved");
    }
    if (result.size() > max_result_size) {
      return owner->refusal(std::make_exception_ptr(
          error{errc::invalid_argument, "redlatch: a result of once is past its limit of 1 MiB"}));
    }
    result_ = result;
    return owner->commit(lease_, std::move(commands), record_.writes(remember_, &result), done_);
  }

 private:
  friend detail::access;

  explicit claim(std::string result)
      : result_{std::move(result)}, done_{std::make_shared<std::atomic<bool>>(true)} {}

  claim(redlatch::lease held, detail::once_record record, std::chrono::milliseconds remember)
      : lease_{std::move(held)},
        record_{std::move(record)},
        remember_{remember},
        done_{std::make_shared<std::atomic<bool>>(false)} {}

  redlatch::lease lease_;
  detail::once_record record_;
  std::chrono::milliseconds remember_{};
  std::string result_;
  std::shared_ptr<std::atomic<bool>> done_;  // The claim may move or go while it is being finished.
};

}  // namespace redlatch
