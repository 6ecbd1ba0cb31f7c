#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/open_url.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

#ifndef REDLATCH_COMPILED
#include <redlatch/detail/net/open_url.hpp>
#endif

namespace redlatch {

/// The built-in connection: one server, a Sentinel group or a Cluster, with or without TLS. It
/// connects on first use and never blocks. Not thread-safe; the client serialises its calls.
class hiredis_connection {
 public:
  /// Returns one connection, or one for each node of a `redis+redlock` URL, and writes the URL's
  /// query into `options`. No network I/O. Throws `errc::invalid_argument` for a bad URL,
  /// `errc::tls` for a file that does not load and `errc::unsupported` for TLS in a build without
  /// it, and then leaves `options` as they were.
  [[nodiscard]] static std::vector<hiredis_connection> open(std::string_view url,
                                                            client_options& options) {
    std::vector<hiredis_connection> opened;
    for (auto& each : detail::open_url(url, options)) {
      opened.push_back(hiredis_connection{std::move(each)});
    }
    return opened;
  }

  /// As `open`, for a URL that means one connection.
  explicit hiredis_connection(std::string_view url, client_options options = {})
      : hiredis_connection{only(open(url, options))} {}

  /// The hosts and ports of the URL, with the master's name for Sentinel. Never a password.
  [[nodiscard]] std::string address() const { return router_->address(); }

  /// See `polled_connection`.
  void submit(request& batch) { router_->submit(batch); }
  void prepare(poll_set& polls) { router_->prepare(polls); }
  void advance(const poll_set& polls, progress& results) { router_->advance(polls, results); }

  /// See `subscribing_connection`.
  void subscribe(const std::string& channel, int slot) { router_->subscribe(channel, slot); }
  void unsubscribe(const std::string& channel) { router_->unsubscribe(channel); }

  /// See `sharded_connection`. There are no shards before a request has fetched the slot map.
  [[nodiscard]] bool sharded() const noexcept { return router_->sharded(); }
  [[nodiscard]] std::vector<int> shards() const {
    return sharded() ? router_->shards() : std::vector<int>{};
  }

 private:
  explicit hiredis_connection(std::unique_ptr<detail::node> router) : router_{std::move(router)} {}

  static hiredis_connection only(std::vector<hiredis_connection> opened) {
    if (opened.size() != 1) {
      throw error{errc::invalid_argument,
                  "a Redlock URL means several connections; give it to a client, or to "
                  "hiredis_connection::open"};
    }
    return std::move(opened.front());
  }

  std::unique_ptr<detail::node> router_;
};

static_assert(subscribing_connection<hiredis_connection> && sharded_connection<hiredis_connection>);

}  // namespace redlatch
