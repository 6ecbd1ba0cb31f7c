#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/detail/os/semaphore.hpp>
#include <redlatch/detail/runtime/call_inbox.hpp>
#include <redlatch/detail/runtime/poll_policy.hpp>

namespace redlatch::detail {

/// A thread inside a blocking call. Its fields are guarded by the engine's mutex.
struct blocked_call {
  /// Blocks until it is woken. A signal handler may run here for any length of time.
  void sleep(const poll_policy& policy, poll_policy::patience first) noexcept {
    if (!policy.yield_until(first, [this] { return wake_up.try_wait(); })) {
      wake_up.wait();
    }
  }

  thread_semaphore wake_up;
  /// It may drive the loop until then, by the real clock.
  clock::time_point drives_until = clock::now() + poll_policy::longest_drive;
  std::size_t index = 0;
  bool asleep = false;
  bool done = false;
  /// It has nothing left to do, not even to pass on the driving. It reads this without the mutex.
  bool can_leave = false;
};

/// The calls that sleep while another thread drives. Each sleep ends by exactly one wake-up.
class blocked_calls {
 public:
  [[nodiscard]] bool empty() const noexcept { return asleep_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return asleep_.size(); }

  void add(blocked_call& call) {
    call.asleep = true;
    call.index = asleep_.size();
    asleep_.push_back(&call);
  }

  /// Marks a call that is done to be woken, if it sleeps.
  void wake_finished(blocked_call& call) {
    if (call.asleep) {
      call.can_leave = true;
      wake(call);
    }
  }

  /// Marks a recent call to be woken so as to drive. False if there is none.
  bool wake_to_drive() {
    const bool found = !empty() && clock::now() < asleep_.back()->drives_until;
    if (found) {
      wake(*asleep_.back());
    }
    return found;
  }

  /// How many are marked to be woken.
  [[nodiscard]] std::size_t to_wake() const noexcept { return woken_.size(); }

  /// Those to wake. That is best done without the mutex, on which they would only block.
  std::vector<blocked_call*> take_woken() noexcept { return std::exchange(woken_, {}); }

 private:
  void wake(blocked_call& call) {
    call.asleep = false;
    asleep_[call.index] = asleep_.back();
    asleep_[call.index]->index = call.index;
    asleep_.pop_back();
    woken_.push_back(&call);
  }

  std::vector<blocked_call*> asleep_;
  std::vector<blocked_call*> woken_;
};

/// A blocking call in the `call_inbox`. Its thread sleeps already.
template <class Start>
struct queued_blocked_call final : queued_call {
  queued_blocked_call(blocked_calls& all, blocked_call& one, Start& begin)
      : sleepers{all}, call{one}, start{begin} {}
  void start_locked() noexcept override {
    sleepers.add(call);
    start();
  }
  blocked_calls& sleepers;
  blocked_call& call;
  Start& start;
};

}  // namespace redlatch::detail
