#pragma once

#include <chrono>
#include <concepts>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/api/either_stop.hpp>
#include <redlatch/detail/api/recipes.hpp>
#include <redlatch/detail/api/tick_schedule.hpp>
#include <redlatch/lockable.hpp>

namespace redlatch {

/// Settings of a `periodic`. Give every process the same.
struct periodic_options {
  /// Moves every tick. A period of 24 h with an offset of 3 h is 03:00 UTC.
  std::chrono::milliseconds offset{0};
  /// How often one tick may be started. 1 means at most once, so an outage can skip a tick.
  int attempts = 3;
  /// For its mutex. The ttl is how long a dead runner keeps the others waiting.
  lock_options lock{};
};

/// One run of a `periodic`.
struct tick {
  /// When it fell, by the server's clock. This names the tick.
  std::chrono::system_clock::time_point due{};
  /// If it is above 1, an earlier runner of this tick died, threw or lost its hold, perhaps after
  /// some of its work.
  int attempt = 1;
  /// How many ticks were skipped since the last finished one.
  std::int64_t missed = 0;
  /// Fires when the hold is lost, the client closes or `run` is stopped. Return soon after.
  std::stop_token stop_token{};
  /// Larger than that of every earlier attempt, at any tick of this name. Do not compare it with
  /// a `lease::fence()`.
  std::uint64_t fence = 0;
  /// The runner's hold, for `execute`. It lasts until the work returns.
  const redlatch::lease* lease = nullptr;
};

/// Runs a job once in each period, on one of the processes that call `run` under a name. Ticks fall
/// at whole periods since 1970, by the server's clock. A tick's runner holds the `mutex` of that
/// name, so two ticks never run at once.
template <class Connection>
class basic_periodic {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option, or a period that is not from 1 ms to
  /// 365 days, and `errc::unsupported` over Redlock.
  basic_periodic(const basic_client<Connection>& owner, std::string_view name,
                 std::chrono::milliseconds period, periodic_options options = {}) {
    options.lock.outlast_outages = true;
    detail::lock_handle lock{detail::access::client_of(owner), detail::kind::mutex, name,
                             options.lock};
    lock.client().check_job(*lock.spec(), "the period", period);
    if (options.attempts < 1) {
      throw lock.client().job_error(*lock.spec(), errc::invalid_argument,
                                    "attempts must be at least 1");
    }
    std::string record = lock.client().record_key(*lock.spec());
    job_ = std::make_shared<const job>(
        job{std::move(lock),
            std::move(record),
            {period.count(), options.offset.count(), options.attempts},
            std::to_string((2 * period + options.lock.ttl + record_time).count())});
  }

  [[nodiscard]] std::string_view name() const noexcept { return job_->lock.name(); }

  /// Calls `work(tick)` on this thread for each tick that falls to this process, until `stop`
  /// fires. It starts with the latest tick, unless that is finished. A tick is finished when `work`
  /// returns with its hold standing. What `work` throws is reported as `event_type::error`, and the
  /// tick is tried again while it is the latest.
  ///
  /// It rides out outages of any length once a server has answered, or with `wait_for_server`.
  /// Other errors of the library are passed on.
  template <std::invocable<const tick&> Work>
  void run(Work&& work, const std::stop_token& stop = {}) const {
    async_run(std::ref(work), stop).get();
  }

  /// The same, with `work` on a thread of the client. If it returns an `operation`, the tick lasts
  /// until that completes. Cancelling works as `stop` does.
  template <std::invocable<const tick&> Work>
  operation<void> async_run(Work work, std::stop_token stop = {}) const {
    return repeat(job_, std::move(work), std::move(stop));
  }

 private:
  using milliseconds = std::chrono::milliseconds;

  // The record outlives the next tick by this long, so that `missed` is right after a long stop.
  static constexpr std::chrono::hours record_time{24 * 30};
  // The two clocks drift apart and the server's may be set, so a long wait looks at it again.
  static constexpr milliseconds longest_sleep = std::chrono::minutes{5};
  static constexpr milliseconds longest_retry_pause = std::chrono::seconds{1};
  static constexpr milliseconds store_pause{20};

  struct job {
    detail::lock_handle lock;
    std::string record;
    detail::tick_schedule schedule;
    std::string record_ttl;

    [[nodiscard]] std::vector<command> reads() const {
      return {{"TIME"},
              {"HGET", record, "due"},
              {"HGET", record, "attempt"},
              {"HGET", record, "fence"},
              {"HGET", record, "finished"}};
    }

    [[nodiscard]] std::vector<command> writes(const detail::tick_record& next) const {
      return {
          {"HSET", record, "due", std::to_string(next.due), "attempt", std::to_string(next.attempt),
           "fence", std::to_string(next.fence), "finished", std::to_string(next.finished)},
          {"PEXPIRE", record, record_ttl}};
    }

    [[nodiscard]] tick describe(const detail::tick_record& attempt, const lease& held,
                                std::stop_token over) const {
      return {.due = std::chrono::system_clock::time_point{milliseconds{attempt.due}},
              .attempt = static_cast<int>(attempt.attempt),
              .missed = schedule.missed(attempt),
              .stop_token = std::move(over),
              .fence = static_cast<std::uint64_t>(attempt.fence),
              .lease = &held};
    }

    [[nodiscard]] clock::time_point report(const std::string& thrown) const {
      lock.client().report_error(*lock.spec(), "the work of a tick threw: " + thrown);
      return after_failure();
    }

    // It gives the other processes the first chance, and the cause some time to pass.
    [[nodiscard]] clock::time_point after_failure() const {
      const milliseconds tenth{(schedule.period / 10) + 1};
      return lock.client().now() + (tenth < longest_retry_pause ? tenth : longest_retry_pause);
    }
  };

  REDLATCH_BEGIN_COROUTINES

  // NOLINTBEGIN(performance-unnecessary-value-param): a coroutine must own its arguments
  template <class Work>
  static operation<void> repeat(std::shared_ptr<const job> of, Work work, std::stop_token stop) {
    const std::stop_token cancelled = co_await this_stop_token;
    const detail::either_stop ended{cancelled, stop};
    std::int64_t worked_under = 0;
    while (!ended.stop_requested()) {
      std::optional<lease> held =
          co_await of->lock.async_try_acquire(detail::forever, ended.get_token());
      if (!held) {
        break;
      }
      clock::time_point wake_at{};
      std::exception_ptr thrown;
      try {
        wake_at = co_await take_turn(*of, *held, work, ended.get_token(), worked_under);
      } catch (const error& failed) {
        thrown = detail::may_work_under_new_hold(failed) ? nullptr : std::current_exception();
        wake_at = of->after_failure();
      } catch (...) {
        thrown = std::current_exception();
      }
      co_await held->async_release();
      if (thrown) {
        std::rethrow_exception(thrown);
      }
      co_await of->lock.client().sleep_until(wake_at, ended.get_token());
    }
  }

  // Runs the latest tick if that is wanted, and returns when to look again. `worked_under` is the
  // fence of this runner's last attempt whose work was completed.
  template <class Work>
  static operation<clock::time_point> take_turn(const job& of, const lease& held, Work& work,
                                                std::stop_token stop, std::int64_t& worked_under) {
    using detail::number_in;
    const std::vector<reply> read = co_await detail::execute_own(held, of.reads());
    const clock::time_point read_at = of.lock.client().now();
    const std::int64_t now_us =
        (number_in(read[0].elements.at(0)) * 1'000'000) + number_in(read[0].elements.at(1));
    const detail::tick_record last{number_in(read[1]), number_in(read[2]), number_in(read[3]),
                                   number_in(read[4])};
    if (worked_under != 0 && last.fence == worked_under && last.finished != last.due) {
      // An outage came between the work and its record, and nobody has started since.
      co_await store(of, held, last.as_finished(), stop);
      co_return read_at;
    }
    const detail::tick_record next = of.schedule.next_attempt(last, now_us);
    const std::int64_t now = now_us / 1000;
    const milliseconds left{of.schedule.latest(now) + of.schedule.period - now};
    const clock::time_point wake_at = read_at + (left < longest_sleep ? left : longest_sleep);
    if (next.attempt == 0 || stop.stop_requested()) {
      co_return wake_at;
    }
    co_await store(of, held, next, stop);
    // The reply to that write can come late, when another runner has the tick already.
    if (!held.valid()) {
      co_return of.after_failure();
    }
    const detail::either_stop over{held.stop_token(), stop};
    const tick current = of.describe(next, held, over.get_token());
    try {
      using returned = decltype(work(current));
      if constexpr (detail::is_operation<returned>) {
        static_cast<void>(co_await work(current));
      } else {
        static_assert(!detail::is_foreign_coroutine<returned>,
                      "a coroutine that is the work of a tick must return a redlatch::operation");
        work(current);
      }
    } catch (const std::exception& thrown) {
      co_return of.report(thrown.what());
    } catch (...) {
      co_return of.report("something that is no std::exception");
    }
    if (!held.valid()) {
      co_return of.after_failure();
    }
    worked_under = next.fence;
    co_await store(of, held, next.as_finished(), stop);
    co_return wake_at;
  }

  // If this gave up a hold that still stands, the next runner would repeat work that is done, or
  // count an attempt that never began. The write may run twice, so it is simply tried again.
  static operation<void> store(const job& of, const lease& held, detail::tick_record record,
                               std::stop_token stop) {
    for (;;) {
      try {
        co_await detail::execute_own(held, of.writes(record));
        co_return;
      } catch (const error& failed) {
        if (!detail::may_work_under_new_hold(failed) || !held.valid() || stop.stop_requested()) {
          throw;
        }
      }
      co_await of.lock.client().sleep_until(of.lock.client().now() + store_pause, stop);
    }
  }
  // NOLINTEND(performance-unnecessary-value-param)

  REDLATCH_END_COROUTINES

  std::shared_ptr<const job> job_;
};

/// `basic_periodic` over hiredis.
using periodic = basic_periodic<hiredis_connection>;

}  // namespace redlatch
