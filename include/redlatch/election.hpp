#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <redlatch/detail/api/either_stop.hpp>
#include <redlatch/detail/api/recipes.hpp>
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
      : client_{owner},
        mutex_{std::make_shared<basic_mutex<Connection>>(owner, name,
                                                         for_terms(std::move(options)))} {}

  /// Campaigns, and calls `lead(term, fence)` on this thread whenever it wins. `term` fires when
  /// the lead is lost or `stop` fires, and `lead` must then return. After a loss it campaigns
  /// again. It resigns and returns when `stop` fires, or when `lead` returns while still leading.
  ///
  /// It rides out outages of any length once a server has answered, or with `wait_for_server`.
  /// Other errors, and whatever `lead` throws, are passed on.
  template <std::invocable<std::stop_token, std::uint64_t> Lead>
  void run(Lead&& lead, const std::stop_token& stop = {}) {
    campaign(mutex_, std::ref(lead), stop).get();
  }

  /// The same, with `lead` on a thread of the client. If it returns an `operation`, the term lasts
  /// until that completes. Cancelling works as `stop` does, and cancels that operation too.
  template <std::invocable<std::stop_token, std::uint64_t> Lead>
  operation<void> async_run(Lead lead, std::stop_token stop = {}) {
    static_assert(
        !detail::is_foreign_coroutine<std::invoke_result_t<Lead&, std::stop_token, std::uint64_t>>,
        "a coroutine that leads must return a redlatch::operation");
    return campaign(mutex_, std::move(lead), std::move(stop));
  }

  /// The `client_options::owner` of the leader, or empty if there is none now.
  [[nodiscard]] std::optional<std::string> leader() const { return async_leader().get(); }
  [[nodiscard]] operation<std::optional<std::string>> async_leader() const {
    return owner_of(client_.async_inspect(mutex_->name()));
  }

 private:
  static lock_options for_terms(lock_options options) {
    options.fenced = true;
    options.outlast_outages = true;
    return options;
  }

  static operation<std::optional<std::string>> owner_of(operation<lock_info> inspect) {
    const lock_info info = co_await std::move(inspect);
    co_return info.owners.empty() ? std::nullopt : std::optional{info.owners.front().owner};
  }

  REDLATCH_BEGIN_COROUTINES

  // NOLINTBEGIN(performance-unnecessary-value-param): a coroutine must own its arguments
  template <class Lead>
  static operation<void> campaign(std::shared_ptr<basic_mutex<Connection>> lock, Lead lead,
                                  std::stop_token stop) {
    const std::stop_token cancelled = co_await this_stop_token;
    const detail::either_stop ended{cancelled, stop};
    for (bool lost = true; lost && !ended.stop_requested();) {
      std::optional<lease> term = co_await lock->async_acquire(ended.get_token());
      std::exception_ptr thrown;
      try {
        if (term && !ended.stop_requested()) {
          co_await serve(*term, lead, ended.get_token());
        }
      } catch (...) {
        thrown = std::current_exception();
      }
      if (term) {
        // If the client is closing, the token has fired though the lease is still valid.
        lost = !term->valid() || term->stop_token().stop_requested();
        co_await term->async_release();
      }
      if (thrown) {
        std::rethrow_exception(thrown);
      }
    }
  }

  template <class Lead>
  static operation<void> serve(const lease& term, Lead& lead, std::stop_token stop) {
    const std::uint64_t fence = co_await term.async_fence();
    const detail::either_stop over{term.stop_token(), stop};
    if constexpr (detail::is_operation<decltype(lead(over.get_token(), fence))>) {
      static_cast<void>(co_await lead(over.get_token(), fence));
    } else {
      lead(over.get_token(), fence);
    }
  }
  // NOLINTEND(performance-unnecessary-value-param)

  REDLATCH_END_COROUTINES

  basic_client<Connection> client_;
  std::shared_ptr<basic_mutex<Connection>> mutex_;
};

/// `basic_election` over hiredis.
using election = basic_election<hiredis_connection>;

}  // namespace redlatch
