#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <redlatch/detail/lock/acquire_window.hpp>
#include <redlatch/detail/lock/hold_registry.hpp>

namespace redlatch::detail {

/// The parts of one client's engine. It has no thread and takes no mutex: its driver runs
/// `nodes.loop` and calls the `start_x` functions, one at a time. Those may complete inside the
/// call, and may throw `error` for a bad argument before they have started anything.
struct lock_core {
  /// The options must have been checked, and have an `owner`.
  lock_core(node_list given, client_options options, environment& outside, detail::observer& told)
      : nodes{std::move(given), std::move(options), outside}, observer{told} {
    nodes.loop.on_notice = [this](std::size_t node, const notice& news) { on_notice(node, news); };
  }

  /// The error for a new call, once the client has been closed.
  [[nodiscard]] std::optional<failure> refusal(std::string_view key) const {
    if (!closed) {
      return std::nullopt;
    }
    return nodes.about_lock(key, {errc::closed, "the client has been closed"});
  }

  /// Why a call on `key` failed: because the client has been closed, or else for `cause`.
  [[nodiscard]] failure explain(std::string_view key, const std::optional<failure>& cause) const {
    return refusal(key).value_or(nodes.about_lock(key, cause.value_or(failure{})));
  }

  node_group nodes;
  detail::observer& observer;
  detail::metrics metrics{nodes, observer};
  wait_lists waiters{nodes};
  acquire_window window{nodes.options.scripting};
  release_queue releaser{nodes};
  owned_holds owned;
  detail::renewer renewer{nodes, observer, metrics, releaser, owned};
  hold_registry holds{nodes, metrics, waiters, releaser, renewer, owned};
  /// Owns the operations that can go on for long. Each removes itself when it completes.
  indexed_set<std::shared_ptr<cancellable>> running;
  /// Who gets the notices of a channel that belongs to no lock.
  std::map<std::string, std::function<void(const notice&)>> channel_listeners;
  /// For each hold with guarded commands open, what begins each call. The first is running.
  std::unordered_map<const hold*, std::list<std::function<void()>>> guarded_calls;
  std::uint64_t last_guarded_number = 0;
  /// Neither the renewer nor the release queue has the holds of these.
  std::size_t open_downgrades = 0;
  bool closed = false;

 private:
  void on_notice(std::size_t node, const notice& news) {
    switch (news.type) {
      case notice_type::connected:
        metrics.report(event_type::connected, news);
        break;
      case notice_type::disconnected:
        nodes.health[node].failed = true;
        waiters.on_disconnected();
        metrics.report(event_type::disconnected, news);
        break;
      case notice_type::warning:
        metrics.report(event_type::warning, news);
        break;
      case notice_type::error:
        metrics.report(event_type::error, news);
        break;
      case notice_type::subscribed:
      case notice_type::ssubscribed:
      case notice_type::unsubscribed:
      case notice_type::message:
        if (const auto found = channel_listeners.find(news.subject);
            found != channel_listeners.end()) {
          found->second(news);
        } else {
          waiters.on_notice(node, news);
        }
        break;
    }
  }
};

}  // namespace redlatch::detail
