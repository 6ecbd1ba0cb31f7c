#pragma once

#include <future>
#include <string>
#include <vector>

#include "locks/harness/checks.hpp"

namespace redlatch::test {

/// A hold of every kind, all in one Cluster slot, each with a waiter of another client behind it.
class crowd {
 public:
  static constexpr const char* slot_key = "{slot}";

  crowd(const any_client& holder, const any_client& waiter, const lock_options& options = {}) {
    for (const kind of : every_kind) {
      const std::string name = slot_key + name_of(of);
      lease held = take(*holder.make(of, name, options));
      lock_ptr rival = waiter.make(rival_of(of), name);
      auto waiting = in_background(
          [&lock = *rival, stop = stop_.get_token()] { return or_empty(lock.acquire(stop)); });
      EXPECT_TRUE(!has_queue(of) || queue_reaches(1, holder, rival->name()));
      members.push_back({of, std::move(rival), std::move(waiting), std::move(held)});
    }
  }

  crowd(const crowd&) = delete;
  crowd& operator=(const crowd&) = delete;
  ~crowd() { stop_.request_stop(); }

  void expect_holds_stand() const {
    for (const member& each : members) {
      EXPECT_TRUE(each.held.verify()) << each.of;
      EXPECT_TRUE(still_waits(each.waiting, 0ms)) << each.of;
    }
  }

  /// Releases each hold, whose waiter must then get the lock.
  void expect_hand_over() {
    for (member& each : members) {
      EXPECT_EQ(each.held.release(), release_result::released) << each.of;
    }
    for (member& each : members) {
      ASSERT_FALSE(still_waits(each.waiting, patience)) << each.of;
      EXPECT_TRUE(each.waiting.get().verify()) << each.of;
    }
  }

  struct member {
    kind of;
    lock_ptr rival;
    std::future<lease> waiting;
    lease held;
  };
  std::vector<member> members;

 private:
  std::stop_source stop_;
};

}  // namespace redlatch::test
