#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <redlatch/claim.hpp>
#include <redlatch/detail/api/recipes.hpp>
#include <redlatch/lockable.hpp>

namespace redlatch {

/// Settings of a `once`.
struct once_options {
  /// How long a result is kept. A caller that waits for longer may miss it, and work again.
  std::chrono::milliseconds remember = std::chrono::hours{24};
  /// For the mutex of each key. Its ttl is how long a dead runner keeps the others waiting.
  lock_options lock{};
};

namespace detail {

/// Calls the work of `once::run`, which may take the claim.
template <class Work>
decltype(auto) perform(Work& work, claim& mine) {
  if constexpr (std::is_invocable_v<Work&>) {
    return work();
  } else {
    return work(mine);
  }
}

template <class Work>
using work_result = decltype(perform(std::declval<Work&>(), std::declval<claim&>()));

/// Work that gives a string or nothing, directly or through an `operation`.
template <class Work>
concept returns_string_or_nothing = std::is_void_v<work_result<Work>> ||
                                    std::is_convertible_v<work_result<Work>, std::string_view> ||
                                    std::is_same_v<work_result<Work>, operation<void>> ||
                                    std::is_same_v<work_result<Work>, operation<std::string>>;

}  // namespace detail

/// Does a piece of work once for each key, such as a request's idempotency key, and gives every
/// caller its result. A key's runner holds the mutex `<name>#once:<key>`. Threads may share one.
template <class Connection>
class basic_once {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option, and `errc::unsupported` over
  /// Redlock.
  basic_once(const basic_client<Connection>& owner, std::string_view name,
             once_options options = {})
      : client_{detail::access::client_of(owner)}, name_{name}, options_{std::move(options)} {
    const detail::lock_handle lock{client_, detail::kind::mutex, name, options_.lock};
    client_->check_job(*lock.spec(), "remember", options_.remember);
    if (name.find(separator) != std::string_view::npos) {
      throw client_->job_error(*lock.spec(), errc::invalid_argument,
                               "the name of a once must not hold \"#once:\"");
    }
  }

  [[nodiscard]] std::string_view name() const noexcept { return name_; }

  /// Gives the key's result or, if there is none, the sole right to make it. While another caller
  /// has that right, it waits for at most `timeout` and then throws `errc::timed_out`. If `stop`
  /// fires first, it throws `errc::cancelled`.
  ///
  /// A `fingerprint` says what the request was. If the key came with another one before, this
  /// throws `errc::conflict`. An empty one is not compared.
  template <class Rep, class Period>
  claim begin(std::string_view key, std::chrono::duration<Rep, Period> timeout,
              std::string_view fingerprint = {}, const std::stop_token& stop = {}) const {
    return start(claim_key, make_call(key, timeout, fingerprint, stop, detail::owner_kind::lease))
        .get();
  }
  template <class Rep, class Period>
  operation<claim> async_begin(std::string_view key, std::chrono::duration<Rep, Period> timeout,
                               std::string_view fingerprint = {},
                               const std::stop_token& stop = {}) const {
    return start(claim_key,
                 make_call(key, timeout, fingerprint, stop, detail::owner_kind::async_lease));
  }

  /// `begin`, then `work` if there is no result yet, then `finish` with what that returned: a
  /// string, or nothing for an empty one. `work` may take the `claim&`, and may finish that itself.
  /// What it throws is passed on, and the key goes to the next caller.
  template <class Rep, class Period, detail::returns_string_or_nothing Work>
  // NOLINTNEXTLINE(modernize-use-nodiscard): the work may have no result
  std::string run(std::string_view key, std::chrono::duration<Rep, Period> timeout, Work&& work,
                  std::string_view fingerprint = {}, const std::stop_token& stop = {}) const {
    return work_and_finish(start(claim_key, make_call(key, timeout, fingerprint, stop,
                                                      detail::owner_kind::lease)),
                           std::ref(work))
        .get();
  }

  /// The same, with `work` on a thread of the client. That may also return an `operation`.
  template <class Rep, class Period, detail::returns_string_or_nothing Work>
  operation<std::string> async_run(std::string_view key, std::chrono::duration<Rep, Period> timeout,
                                   Work work, std::string_view fingerprint = {},
                                   const std::stop_token& stop = {}) const {
    return work_and_finish(async_begin(key, timeout, fingerprint, stop), std::move(work));
  }

  /// Drops a key's result, fingerprint and count of attempts, and says whether there were any. It
  /// does not stop a runner.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is a command
  bool forget(std::string_view key) const { return async_forget(key).get(); }
  [[nodiscard]] operation<bool> async_forget(std::string_view key) const {
    return start(forget_key, make_call(key, clock::duration{}, {}, {}, detail::owner_kind::lease));
  }

 private:
  static constexpr std::string_view separator = "#once:";

  // All that one call needs, so that it may outlive this object.
  struct call {
    basic_once parent;
    std::string key;
    detail::claim_arguments arguments;
    std::stop_token stop;

    [[nodiscard]] detail::lock_handle open() const {
      detail::lock_handle lock{parent.client_, detail::kind::mutex,
                               std::string{parent.name_}.append(separator).append(key),
                               parent.options_.lock};
      if (key.empty() || arguments.fingerprint.size() > max_fingerprint_size) {
        fail(lock, errc::invalid_argument,
             key.empty() ? "the key is empty" : "the fingerprint is past its limit of 64 KiB");
      }
      return lock;
    }

    [[noreturn]] void fail(const detail::lock_handle& lock, errc code, std::string_view why) const {
      throw parent.client_->job_error(*lock.spec(), code, why);
    }

    // Whether the record has a result. Throws for a conflict.
    [[nodiscard]] bool is_done(const detail::lock_handle& lock,
                               const std::vector<reply>& record) const {
      const std::string& known = record[detail::fingerprint_field].text;
      if (!known.empty() && !arguments.fingerprint.empty() && known != arguments.fingerprint) {
        fail(lock, errc::conflict, "the key was used before, with another fingerprint");
      }
      return record[detail::result_field].type == reply_type::string;
    }

    [[nodiscard]] detail::once_record next_attempt(const detail::lock_handle& lock,
                                                   const std::vector<reply>& record) const {
      return {lock.client().record_key(*lock.spec()),
              arguments.fingerprint.empty() ? record[detail::fingerprint_field].text
                                            : arguments.fingerprint,
              static_cast<int>(detail::number_in(record[detail::attempt_field])) + 1};
    }
  };

  template <class Duration>
  [[nodiscard]] call make_call(std::string_view key, Duration timeout, std::string_view fingerprint,
                               const std::stop_token& stop, detail::owner_kind by) const {
    // The next caller comes only when a dead runner's hold has expired, and must still count it.
    const auto record_ttl = options_.remember + options_.lock.ttl;
    return {*this,
            std::string{key},
            {std::string{fingerprint.substr(0, max_fingerprint_size + 1)}, record_ttl,
             detail::to_timeout(timeout), by},
            stop};
  }

  // A coroutine that ended before its first wait would need a new thread for its callback. Keys
  // often come from requests, so a bad one is refused through the client.
  template <class T>
  static operation<T> start(operation<T> (*body)(call, detail::lock_handle), call asked) {
    const detail::client_ptr owner = asked.parent.client_;
    try {
      detail::lock_handle lock = asked.open();
      return body(std::move(asked), std::move(lock));
    } catch (const error&) {
      return refused<T>(owner->refusal(std::current_exception()));
    }
  }

  static std::vector<command> reads(const std::string& record) {
    return {
        {"HGET", record, "result"}, {"HGET", record, "fingerprint"}, {"HGET", record, "attempt"}};
  }

  REDLATCH_BEGIN_COROUTINES

  // NOLINTBEGIN(performance-unnecessary-value-param): a coroutine must own its arguments
  template <class T>
  static operation<T> refused(operation<std::vector<reply>> refusal) {
    co_await std::move(refusal);
    co_return T{};
  }

  static operation<claim> claim_key(call asked, detail::lock_handle lock) {
    const bool waits = asked.arguments.timeout > clock::duration::zero();
    const auto deadline = detail::deadline_after(lock.client().now(), asked.arguments.timeout);
    const auto time_left = [&] {
      const auto left = detail::time_until(deadline, lock.client().now());
      return waits ? detail::as_wait(left) : left;
    };
    // When to give up on an outage. The wait for the mutex has its own `outage_timeout`, so each
    // such wait moves this later by its length.
    auto outage_ends = detail::deadline_after(
        lock.client().now(), lock.client().outage_timeout(*lock.spec(), asked.arguments.timeout));
    // Waiters read the result in turn. If the wait ends behind many of them, the result may be
    // there already, so there is one more look.
    for (bool timed_out = false;; asked.arguments.timeout = time_left()) {
      detail::first_look found =
          co_await lock.client().try_claim(lock.spec(), asked.arguments, asked.stop);
      if (asked.is_done(lock, found.record)) {
        co_return detail::access::make<claim>(std::move(found.record[detail::result_field].text));
      }
      if (!detail::is_empty(found.held)) {
        co_return detail::access::make<claim>(std::move(found.held),
                                              asked.next_attempt(lock, found.record),
                                              asked.parent.options_.remember);
      }
      std::optional<lease> held;
      if (!timed_out) {
        const auto outage_left = detail::time_until(outage_ends, lock.client().now());
        held = co_await wait_for_runner(asked, lock, time_left());
        outage_ends = detail::deadline_after(lock.client().now(), outage_left);
      }
      if (held) {
        std::optional<claim> got =
            co_await take_over(asked, lock, *held, std::min(deadline, outage_ends));
        if (got) {
          co_return std::move(*got);
        }
      } else if (std::exchange(timed_out, true) || !waits) {
        asked.fail(lock, errc::timed_out, "another caller is still working on this key");
      }
    }
  }

  static operation<std::optional<lease>> wait_for_runner(const call& asked,
                                                         const detail::lock_handle& lock,
                                                         clock::duration timeout) {
    std::optional<lease> held;
    if (asked.arguments.by == detail::owner_kind::lease) {
      held = lock.try_acquire(timeout, asked.stop);
    } else {
      held = co_await lock.async_try_acquire(timeout, asked.stop);
    }
    const std::stop_token cancelled = co_await this_stop_token;
    if (!held && (asked.stop.stop_requested() || cancelled.stop_requested())) {
      asked.fail(lock, errc::cancelled, "the wait for its result was cancelled");
    }
    co_return held;
  }

  // Reads the record under the lock, and counts an attempt if there is no result. Empty if an
  // outage came between, and there is time to start over.
  static operation<std::optional<claim>> take_over(const call& asked,
                                                   const detail::lock_handle& lock, lease& held,
                                                   clock::time_point deadline) {
    std::optional<claim> got;
    std::exception_ptr thrown;
    try {
      std::vector<reply> read =
          co_await detail::execute_own(held, reads(lock.client().record_key(*lock.spec())));
      if (!asked.is_done(lock, read)) {
        detail::once_record next = asked.next_attempt(lock, read);
        co_await detail::execute_own(held, next.writes(asked.arguments.record_ttl));
        // The reply to that write can come late, when another caller has the claim already.
        if (!held.valid()) {
          asked.fail(lock, errc::lease_lost, "the hold ended before the work could start");
        }
        co_return detail::access::make<claim>(std::move(held), std::move(next),
                                              asked.parent.options_.remember);
      }
      got = detail::access::make<claim>(std::move(read[detail::result_field].text));
    } catch (const error& failed) {
      if (!detail::may_work_under_new_hold(failed)) {
        thrown = std::current_exception();
      } else if (lock.client().now() >= deadline) {
        // The caller has sent no command, so to it this is neither a loss nor an unknown outcome.
        thrown = std::make_exception_ptr(error{errc::unavailable, failed.what()});
      }
    }
    co_await held.async_release();
    if (thrown) {
      std::rethrow_exception(thrown);
    }
    co_return got;
  }

  template <class Work>
  static operation<std::string> work_and_finish(operation<claim> beginning, Work work) {
    claim mine = co_await std::move(beginning);
    if (mine.done()) {
      co_return mine.result();
    }
    using returned = detail::work_result<Work>;
    std::exception_ptr thrown;
    try {
      std::string result;  // NOLINT(misc-const-correctness): most kinds of work set it
      if constexpr (std::is_void_v<returned>) {
        detail::perform(work, mine);
      } else if constexpr (std::is_same_v<returned, operation<void>>) {
        co_await detail::perform(work, mine);
      } else if constexpr (std::is_same_v<returned, operation<std::string>>) {
        result = co_await detail::perform(work, mine);
      } else {
        result = detail::perform(work, mine);
      }
      if (!mine.done()) {
        co_await mine.async_finish(result);
      }
      co_return mine.result();
    } catch (...) {
      thrown = std::current_exception();
    }
    if (!detail::is_empty(mine.lease())) {
      co_await mine.lease().async_release();
    }
    std::rethrow_exception(thrown);
  }

  static operation<bool> forget_key(call /*asked*/, detail::lock_handle lock) {
    co_return co_await lock.client().forget_record(lock.spec());
  }
  // NOLINTEND(performance-unnecessary-value-param)

  REDLATCH_END_COROUTINES

  detail::client_ptr client_;
  std::string name_;
  once_options options_;
};

/// `basic_once` over hiredis.
using once = basic_once<hiredis_connection>;

}  // namespace redlatch
