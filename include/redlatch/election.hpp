#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/os/steady_condition.hpp>
#include <redlatch/inspection.hpp>
#include <redlatch/mutex.hpp>

namespace redlatch {

/// One leader among the processes that campaign under a name. The leader holds the `mutex` of that
/// name, so the ttl is how long a dead leader goes unreplaced.
template <class Connection>
class basic_election {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option. Every term has a fence, so it throws
  /// `errc::unsupported` without scripting.
  basic_election(const basic_client<Connection>& owner, std::string_view name,
                 lock_options options = {})
      : office_{owner, name, with_fence(std::move(options))} {}

  /// Campaigns, and calls `lead(term, fence)` on this thread whenever it wins. `term` fires when
  /// the lead is lost or `stop` fires, and `lead` must then return. After a loss it campaigns
  /// again. It resigns and returns when `stop` fires, or when `lead` returns while still leading.
  ///
  /// It rides out outages of any length once its first attempt has been answered. Other errors, and
  /// whatever `lead` throws, are passed on.
  template <std::invocable<std::stop_token, std::uint64_t> Lead>
  void run(Lead&& lead, const std::stop_token& stop = {}) {
    auto term = office_.try_acquire_for(clock::duration::zero(), stop);
    while (!stop.stop_requested()) {
      if (term && serve(*term, lead, stop)) {
        return;
      }
      term.reset();
      term = campaign(stop);
    }
  }

  /// The `client_options::owner` of the leader, or empty if there is none now.
  [[nodiscard]] std::optional<std::string> leader() const {
    const auto& handle = detail::access::handle_of(static_cast<const leasable&>(office_));
    const lock_info info = handle.engine().inspect(office_.name());
    if (info.owners.empty()) {
      return std::nullopt;
    }
    return info.owners.front().owner;
  }

 private:
  static lock_options with_fence(lock_options options) {
    options.fenced = true;
    return options;
  }

  // True if the term outlasted the work.
  template <class Lead>
  static bool serve(const lease& term, Lead& lead, const std::stop_token& stop) {
    const std::stop_source over;
    const auto end = [over] { over.request_stop(); };
    const std::stop_callback on_loss{term.stop_token(), end};
    const std::stop_callback on_stop{stop, end};
    lead(over.get_token(), term.fence());
    return term.valid();
  }

  std::optional<lease> campaign(const std::stop_token& stop) {
    try {
      return office_.acquire(stop);
    } catch (const error& failure) {
      if (failure.code() != errc::unavailable) {
        throw;
      }
    }
    pause(stop);
    return std::nullopt;
  }

  // Keeps a very short `outage_timeout` from making the campaign a busy loop.
  static void pause(const std::stop_token& stop) {
    std::mutex guarding;
    detail::steady_condition stopped;
    const auto wake = [&] {
      const std::scoped_lock guard{guarding};
      stopped.notify_one();
    };
    const std::stop_callback on_stop{stop, wake};
    std::unique_lock held{guarding};
    stopped.wait_for(held, std::chrono::milliseconds{100}, [&] { return stop.stop_requested(); });
  }

  basic_mutex<Connection> office_;
};

/// `basic_election` over hiredis.
using election = basic_election<hiredis_connection>;

}  // namespace redlatch
