#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

namespace redlatch::sim {

using namespace std::chrono_literals;
using duration = std::chrono::nanoseconds;
/// The true time since the start of a run. No process or server can read it.
using instant = std::chrono::nanoseconds;

/// Later than the end of any run, and far from overflow.
inline constexpr instant far_future = 100h;

/// A machine's clock.
struct drifting_clock {
  /// What it reads at the start of the run.
  duration offset{};
  /// How fast it runs, in parts per million above the true rate.
  std::int64_t ppm = 0;

  [[nodiscard]] duration read(instant time) const {
    return offset + time + (time * ppm / 1'000'000);
  }

  /// When it comes to read `reading`.
  [[nodiscard]] instant when(duration reading) const {
    if (reading - offset >= far_future) {
      return far_future;
    }
    const duration elapsed = std::max(reading - offset, duration{});
    instant time = elapsed - (elapsed * ppm / (1'000'000 + ppm));
    while (read(time) < reading) {
      time += reading - read(time);
    }
    return time;
  }
};

/// Runs actions in order of time, and those of one instant in the order in which they were added.
class scheduler {
 public:
  [[nodiscard]] instant now() const { return now_; }

  void at(instant time, std::function<void()> action) {
    queue_.push_back({std::max(time, now_), ++added_, std::move(action)});
    std::ranges::push_heap(queue_, later);
  }

  void after(duration delay, std::function<void()> action) { at(now_ + delay, std::move(action)); }

  /// Runs all that is due by `end`.
  void run_until(instant end) {
    while (!queue_.empty() && queue_.front().time <= end) {
      std::ranges::pop_heap(queue_, later);
      const entry next = std::move(queue_.back());
      queue_.pop_back();
      now_ = next.time;
      next.action();
    }
    now_ = end;
  }

 private:
  struct entry {
    instant time;
    std::uint64_t number;
    std::function<void()> action;
  };

  static constexpr auto later = [](const entry& a, const entry& b) {
    return a.time != b.time ? a.time > b.time : a.number > b.number;
  };

  std::vector<entry> queue_;
  instant now_{};
  std::uint64_t added_ = 0;
};

}  // namespace redlatch::sim
