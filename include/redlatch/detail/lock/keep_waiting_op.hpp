#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/wait_list.hpp>
#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// The routine poll of many wait lists at once. It keeps their queue entries alive and looks
/// whether each lock is still busy, at a small part of what a request for each lock costs the
/// server.
class keep_waiting_op {
 public:
  using list_ptr = std::shared_ptr<wait_list>;
  /// Gets the ms until a busy lock's key expires, which is negative if it has no expiry. Without a
  /// time, the first waiter must ask for the lock itself.
  using listener = std::function<void(wait_list&, std::optional<std::int64_t>)>;

  /// No list may be empty.
  static void start(node_group& nodes, std::vector<list_ptr> lists, const listener& on_result) {
    const auto describe = [](const list_ptr& list) {
      const lock_spec& spec = *list->waiters.front()->identity().spec;
      return std::pair<storage, std::string_view>{spec.traits().stored_as, spec.key};
    };
    for (auto& batch : into_batches(std::move(lists), nodes.grouping, batch_limit, describe)) {
      send(nodes, std::move(batch), on_result);
    }
  }

 private:
  // Keeps one request at about a millisecond of the server's time.
  static constexpr std::size_t batch_limit = 100;

  static void send(node_group& nodes, std::vector<list_ptr> batch, const listener& on_result) {
    const auto now = nodes.now();
    std::vector<script_store::waiting_for> items;
    items.reserve(batch.size());
    for (const list_ptr& list : batch) {
      list->polled_at = now;
      const waiter& first = *list->waiters.front();
      items.push_back({&first.identity(), list->position_of(first.ticket, now)});
    }
    quorum_request::start(
        nodes, {.request = nodes.scripts().keep_waiting(items),
                .deadline = nodes.io_deadline(),
                .on_decision = [lists = std::move(batch), on_result](const quorum_request& asked) {
                  for (std::size_t index = 0; index < lists.size(); ++index) {
                    on_result(*lists[index], time_left(asked, index));
                    lists[index]->polled_at = never;
                  }
                }});
  }

  // The script answers with an array, which counts as a no.
  static std::optional<std::int64_t> time_left(const quorum_request& asked, std::size_t index) {
    bool busy = asked.count().denied();
    std::int64_t longest = -1;
    asked.for_each_result([&](const node_result& each) {
      if (each.no()) {
        busy = busy && each.field(index) != script_store::must_ask;
        longest = std::max(longest, each.field(index));
      }
    });
    return busy ? std::optional{longest} : std::nullopt;
  }
};

}  // namespace redlatch::detail
