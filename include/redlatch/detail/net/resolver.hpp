#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/os/background_call.hpp>
#include <redlatch/detail/os/resolver.hpp>

namespace redlatch::detail::net {

inline socket_address to_socket_address(const raw_address& bytes) noexcept {
  return {bytes.data(), static_cast<socklen_t>(bytes.size())};
}

inline std::vector<raw_address> to_raw(const std::vector<socket_address>& addresses) {
  std::vector<raw_address> result;
  result.reserve(addresses.size());
  for (const socket_address& each : addresses) {
    result.emplace_back(reinterpret_cast<const char*>(&each.storage), each.size);
  }
  return result;
}

/// Finds a server's addresses without blocking. A lookup has no timeout, so a host name goes to a
/// detached thread that nobody waits for. There is at most one: a lookup that outlasts its attempt
/// serves the next, unless its result has become old.
class resolver {
 public:
  /// Fills `found`, or leaves it empty if the caller has to `watch` and ask again.
  maybe_failure resolve(const endpoint& server, std::vector<raw_address>& found) {
    if (!server.address.empty()) {
      found = {server.address};
      return std::nullopt;
    }
    found = to_raw(server.port == 0 ? std::vector{unix_socket_address(server.host)}
                                    : look_up_host(server.host, server.port, true).found);
    if (!found.empty() || (lookup_ && !lookup_->done())) {
      return std::nullopt;
    }
    const auto ended = std::move(lookup_);
    const auto [result, ended_at] = ended ? ended->take() : timed_result{};
    if (!ended || looked_up_ != server || clock::now() - ended_at > longest_use) {
      return start(server);
    }
    found = to_raw(result.found);
    return found.empty() ? cannot_resolve(result.error) : std::nullopt;
  }

  void watch(poll_set& polls) const {
    if (lookup_) {
      polls.watch(lookup_->descriptor(), POLLIN);
    }
  }

 private:
  using timed_result = std::pair<host_addresses, clock::time_point>;

  // After that the name may lead to another server, where other clients take the same locks.
  static constexpr std::chrono::seconds longest_use{1};

  static maybe_failure cannot_resolve(const std::string& cause) {
    return failure{errc::unavailable, "cannot resolve the host name: " + cause};
  }

  maybe_failure start(const endpoint& server) {
    try {
      lookup_ = std::make_unique<background_call<timed_result>>(
          "redlatch-dns", [server](const auto& /*stop*/) {
            host_addresses result = look_up_host(server.host, server.port, false);
            return timed_result{std::move(result), clock::now()};
          });
    } catch (const std::system_error& refused) {
      return cannot_resolve(refused.what());
    }
    lookup_->detach();
    looked_up_ = server;
    return std::nullopt;
  }

  std::unique_ptr<background_call<timed_result>> lookup_;
  endpoint looked_up_;
};

}  // namespace redlatch::detail::net
