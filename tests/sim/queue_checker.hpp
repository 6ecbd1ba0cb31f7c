#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "sim/call_checker.hpp"

namespace redlatch::sim {

/// Checks that every live waiter is in the server's queue, and gets back there after a fault. One
/// that stayed out would be passed by every later waiter, and no other rule would notice.
class queue_checker {
 public:
  queue_checker(world& around, servers& all, history& past)
      : world_{around}, servers_{all}, past_{past} {}

  void audit() {
    const auto before = std::exchange(missing_since_, {});
    for (const auto& [who, waiters] : count_waiters()) {
      const auto& [number, name] = who;
      if (count_entries(number, name) >= waiters) {
        continue;
      }
      const auto found = before.find(who);
      const instant first_seen = missing_since_[who] =
          found != before.end() ? found->second : world_.now();
      // One poll finds the loss, and the others may join again only at the next.
      if (world_.now() - std::max(first_seen, settled_since(world_)) > 3 * poll_interval) {
        throw violation{"unqueued",
                        {name},
                        "a waiter of p" + std::to_string(number) +
                            " has been out of the queue of " + name + " since " +
                            in_seconds(first_seen)};
      }
    }
  }

 private:
  /// A process's number, and a lock's name.
  using process_and_name = std::pair<std::size_t, std::string>;

  /// New calls do not count: in a busy process, one or another is always on its way to the queue.
  [[nodiscard]] std::map<process_and_name, std::size_t> count_waiters() const {
    std::map<process_and_name, std::size_t> counts;
    for (const call_record& call : past_.open_calls) {
      const std::string& name = call.lock->names.front();
      if (call.still_waits(world_.now()) && call.began + poll_interval < world_.now() &&
          waits_in_queue(world_.plan, *call.lock) && !past_.names.at(name).mixed) {
        ++counts[{call.by->number, name}];
      }
    }
    return counts;
  }

  [[nodiscard]] std::size_t count_entries(std::size_t number, const std::string& name) const {
    std::size_t entries = 0;
    for (std::size_t index = 0; index < servers_.all.size(); ++index) {
      if (world_.plan.layout == layout::replicated && index != servers_.master) {
        continue;
      }
      for (const std::string_view token : waiters_on(servers_.all[index], name, world_.now())) {
        const process_record& owner = *past_.origin_of(token).by;
        entries += !owner.dead && owner.number == number ? 1U : 0U;
      }
    }
    return entries;
  }

  world& world_;
  servers& servers_;
  history& past_;
  std::map<process_and_name, instant> missing_since_;
};

}  // namespace redlatch::sim
