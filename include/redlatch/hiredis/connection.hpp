#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/routing/cluster.hpp>
#include <redlatch/detail/net/routing/sentinel.hpp>
#include <redlatch/detail/net/routing/standalone.hpp>
#include <redlatch/detail/net/url.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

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
    namespace net = detail::net;
    client_options merged = options;
    const net::url parsed = net::parse_url(url, merged);
    net::profile settings{
        .user = parsed.user,
        .password = parsed.password,
        .database = parsed.database,
        .connect_timeout = checked("connect_timeout", merged.connect_timeout),
        .io_timeout = checked("io_timeout", merged.io_timeout),
        .tls = parsed.tls ? std::make_shared<net::tls_context>(merged.tls) : nullptr};
    std::vector<hiredis_connection> opened;
    if (parsed.shape == net::layout::sentinel) {
      settings.role = net::server_role::monitored_master;
      net::profile for_sentinels = settings;
      for_sentinels.role = net::server_role::sentinel;
      for_sentinels.user = merged.sentinel_user;
      for_sentinels.password = merged.sentinel_password;
      for_sentinels.database = 0;
      opened.push_back({std::make_unique<net::sentinel>(settings, for_sentinels, parsed.servers,
                                                        parsed.master_name),
                        joined(parsed.servers) + "/" + net::printable(parsed.master_name)});
    } else if (parsed.shape == net::layout::cluster) {
      settings.role = net::server_role::cluster_node;
      opened.push_back(
          {std::make_unique<net::cluster>(settings, parsed.servers), joined(parsed.servers)});
    } else {
      for (const net::endpoint& server : parsed.servers) {
        opened.push_back({std::make_unique<net::standalone>(settings, server), server.name()});
      }
    }
    options = std::move(merged);
    return opened;
  }

  /// As `open`, for a URL that means one connection.
  explicit hiredis_connection(std::string_view url, client_options options = {})
      : hiredis_connection{only(open(url, options))} {}

  /// The hosts and ports of the URL, with the master's name for Sentinel. Never a password.
  [[nodiscard]] std::string address() const { return address_; }

  /// See `polled_connection`.
  void submit(request& batch) { deployment_->submit(batch); }
  void prepare(poll_set& polls) { deployment_->prepare(polls); }
  void advance(const poll_set& polls, progress& results) { deployment_->advance(polls, results); }

  /// See `subscribing_connection`.
  void subscribe(const std::string& channel, int slot) { deployment_->subscribe(channel, slot); }
  void unsubscribe(const std::string& channel) { deployment_->unsubscribe(channel); }

  /// See `sharded_connection`. There are no shards before a request has fetched the slot map.
  [[nodiscard]] bool sharded() const noexcept { return deployment_->sharded(); }
  [[nodiscard]] std::vector<int> shards() const { return deployment_->shards(); }

 private:
  hiredis_connection(std::unique_ptr<detail::net::deployment> deployment, std::string address)
      : deployment_{std::move(deployment)}, address_{std::move(address)} {}

  static std::chrono::milliseconds checked(const char* name, std::chrono::milliseconds timeout) {
    if (timeout.count() <= 0 || timeout > max_ttl) {
      throw error{errc::invalid_argument, std::string{name} + " must be from 1 ms to a year"};
    }
    return timeout;
  }

  static std::string joined(const std::vector<detail::net::endpoint>& servers) {
    std::string text;
    for (const detail::net::endpoint& server : servers) {
      text += text.empty() ? "" : ",";
      text += server.name();
    }
    return text;
  }

  static hiredis_connection only(std::vector<hiredis_connection> opened) {
    if (opened.size() != 1) {
      throw error{errc::invalid_argument,
                  "a Redlock URL means several connections; give it to a client, or to "
                  "hiredis_connection::open"};
    }
    return std::move(opened.front());
  }

  std::unique_ptr<detail::net::deployment> deployment_;
  std::string address_;
};

static_assert(subscribing_connection<hiredis_connection> && sharded_connection<hiredis_connection>);

}  // namespace redlatch
