#pragma once

#include <atomic>
#include <iostream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <redlatch/detail/store/keys.hpp>

#include "faults/workload.hpp"

namespace redlatch::faults {

/// One thread's use of guarded commands, `once` or `periodic`, until it has succeeded after the
/// faults.
class job_workload {
 public:
  job_workload(workshop& shop, taker identity, std::uint64_t seed)
      : shop_{shop}, me_{identity}, luck_{seed, identity.thread} {}

  /// Reads a list's length and appends it, as a seller reads the stock and then lowers it.
  void sell() {
    repeat([&] {
      list_ = list_of(job::sale, luck_.pick(job_groups));
      auto held = mutex{shop_.locks, job_name(list_), lock_settings()}.try_acquire_for(ttl);
      if (!held) {
        return;
      }
      const std::int64_t length = held->execute({{"LLEN", list_key()}}).at(0).integer;
      work();
      append(length, [&](const std::vector<command>& commands, const std::string& /*call*/) {
        luck_.one_in(2) ? held->execute(commands) : held->commit(commands);
      });
    });
  }

  /// The key changes with the time, so the workers meet on each.
  void pay() {
    repeat([&] {
      const instant asked = clock::now();
      const std::int64_t key = (asked.time_since_epoch() / 30ms) - (luck_.one_in(4) ? 10 : 0);
      list_ = list_of(job::once, job_groups.at(static_cast<std::size_t>(key) % job_groups.size()));
      claim mine = once{shop_.locks, job_name(list_), {.lock = lock_settings()}}.begin(
          std::to_string(key), ttl);
      if (mine.done()) {
        tell(shop_.book.add_job({me_, list_, {key, std::stoll(mine.result())}, asked}),
             outcome::stored);
      } else if (!luck_.one_in(8)) {
        work();
        append(key, [&](const std::vector<command>& commands, const std::string& call) {
          mine.finish(call, commands);
        });
      }
    });
  }

  void run_ticks() {
    list_ = list_of(job::tick, job_groups.back());
    const periodic ticks{shop_.locks, job_name(list_), 100ms, {.lock = {.ttl = 900ms}}};
    const auto attempt = [&](const tick& now) {
      note_if_finished(now);
      const std::int64_t step = ((now.due.time_since_epoch() / 1ms) * steps_per_tick) + now.attempt;
      const auto write = [&](const std::vector<command>& commands, const std::string& /*call*/) {
        now.lease->execute(commands);
      };
      if (luck_.one_in(4) || !append(step, write)) {
        throw std::runtime_error{"this attempt fails"};
      }
    };
    repeat([&] { ticks.run(attempt, done_.get_token()); });
  }

 private:
  using outcome = job_record::outcome;

  static constexpr std::chrono::milliseconds ttl{250};

  [[nodiscard]] std::string list_key() const { return job_name(list_) + list_suffix; }

  lock_options lock_settings() { return {.ttl = ttl, .auto_renew = luck_.one_in(2)}; }

  // Now and then it outlasts a fixed lease, as a paused holder would.
  void work() { std::this_thread::sleep_for(luck_.between(0ms, luck_.one_in(16) ? 2 * ttl : 2ms)); }

  template <class Action>
  void repeat(Action action) {
    while (!done_.stop_requested()) {
      try {
        action();
      } catch (const error& failure) {
        note_if_unexplained(failure);
        std::this_thread::sleep_for(50ms);
      }
      std::this_thread::sleep_for(luck_.between(0ms, 20ms));
    }
  }

  // It prints, which fails the round, because `periodic` does not pass on what its work throws.
  static void note_if_unexplained(const error& failure) {
    if (!is_explained(failure) && failure.code() != errc::timed_out &&
        failure.code() != errc::outcome_unknown) {
      std::cerr << failure.what() << '\n';
    }
  }

  // A runner that was disturbed cannot tell whether its tick is finished, but the server can.
  void note_if_finished(const tick& now) const {
    const std::string record = detail::companion(job_name(list_), "record");
    const auto read = detail::execute_own(*now.lease, {{"HGET", record, "finished"}}).get();
    if (std::stoll(read.at(0).text) >= now.due.time_since_epoch() / 1ms) {
      std::cerr << "a tick runs although the server has it as finished\n";
    }
  }

  // Has `write` run the command that appends an entry, and says whether that was confirmed.
  template <class Write>
  bool append(std::int64_t step, Write write) {
    job_record& record = shop_.book.add_job({me_, list_, {step}, clock::now()});
    const std::string call = std::to_string(record.made.call);
    try {
      write({{"RPUSH", list_key(), std::to_string(step) + ' ' + call}}, call);
      tell(record, outcome::stored);
    } catch (const error& failure) {
      note_if_unexplained(failure);
      tell(record,
           failure.code() == errc::outcome_unknown ? outcome::unknown : outcome::not_stored);
    }
    return record.told == outcome::stored;
  }

  void tell(job_record& record, outcome told) {
    record.ended = clock::now();
    std::atomic_signal_fence(std::memory_order_release);
    record.told = told;
    if (told == outcome::stored && shop_.book.stage() != phase::storm) {
      done_.request_stop();
    }
  }

  workshop& shop_;
  taker me_;
  dice luck_;
  job_list list_;
  std::stop_source done_;
};

}  // namespace redlatch::faults
