#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/api/open_url.hpp>
#include <redlatch/detail/net/routing/cluster.hpp>
#include <redlatch/detail/net/routing/sentinel.hpp>
#include <redlatch/detail/net/routing/standalone.hpp>
#include <redlatch/detail/net/url.hpp>

namespace redlatch::detail {
namespace net {

inline std::chrono::milliseconds checked(const char* name, std::chrono::milliseconds timeout) {
  if (timeout.count() <= 0 || timeout > max_ttl) {
    throw error{errc::invalid_argument, std::string{name} + " must be from 1 ms to a year"};
  }
  return timeout;
}

inline login_source fixed_login(const std::string& user, const std::string& password) {
  if (const maybe_failure found = check_login_size(user, password)) {
    throw error{found->code, found->text};
  }
  return login_source{credentials{user, password}};
}

/// Makes each router's source of logins. The routers of one URL share the `fetcher`.
inline login_source choose_login(const url& parsed, const login_fetcher& fetcher) {
  login_source fixed = fixed_login(parsed.user, parsed.password);
  return fetcher ? login_source{fetcher} : std::move(fixed);
}

inline login_fetcher choose_fetcher(const url& parsed, const client_options& options,
                                    const login_fetcher& provider) {
  if (options.password_file.empty()) {
    return provider;
  }
  if (options.credentials || !parsed.password.empty()) {
    throw error{errc::invalid_argument,
                "password_file excludes credentials and a password in the URL; write a user alone "
                "as redis://user:@host"};
  }
  return file_fetcher(parsed.user, options.password_file);
}

inline std::string joined(const std::vector<endpoint>& servers) {
  std::string text;
  for (const endpoint& server : servers) {
    text += text.empty() ? "" : ",";
    text += server.name();
  }
  return text;
}

inline std::unique_ptr<detail::node> named(std::unique_ptr<router> opened, std::string address) {
  opened->set_address(std::move(address));
  return opened;
}

/// The nodes of one URL. All URLs of a client share the `provider`.
inline node_list open_nodes(std::string_view text, client_options& options,
                            const login_fetcher& provider) {
  client_options merged = options;
  const url parsed = parse_url(text, merged);
  const login_fetcher fetcher = choose_fetcher(parsed, merged, provider);
  connection_settings settings{
      .logins = choose_login(parsed, fetcher),
      .database = parsed.database,
      .connect_timeout = checked("connect_timeout", merged.connect_timeout),
      .io_timeout = checked("io_timeout", merged.io_timeout),
      .wait_for_server = merged.wait_for_server};
  if (parsed.tls) {
    settings.tls.emplace(merged.tls);
  }
  node_list opened;
  if (parsed.shape == layout::sentinel) {
    settings.role = server_role::monitored_master;
    connection_settings for_sentinels = settings;
    for_sentinels.role = server_role::sentinel;
    for_sentinels.logins = fixed_login(merged.sentinel_user, merged.sentinel_password);
    for_sentinels.database = 0;
    opened.push_back(named(
        std::make_unique<sentinel>(settings, for_sentinels, parsed.servers, parsed.master_name),
        joined(parsed.servers) + "/" + printable(parsed.master_name)));
  } else if (parsed.shape == layout::cluster) {
    settings.role = server_role::cluster_node;
    opened.push_back(
        named(std::make_unique<cluster>(settings, parsed.servers), joined(parsed.servers)));
  } else {
    for (const endpoint& server : parsed.servers) {
      settings.logins = choose_login(parsed, fetcher);
      opened.push_back(named(std::make_unique<standalone>(settings, server), server.name()));
    }
  }
  options = std::move(merged);
  return opened;
}

}  // namespace net

// NOLINTBEGIN(misc-definitions-in-headers): inline, or else included by one file alone
REDLATCH_ENTRY node_list open_url(std::string_view url, client_options& options) {
  return net::open_nodes(url, options, net::function_fetcher(options.credentials));
}

REDLATCH_ENTRY node_list open_urls(const std::vector<std::string>& urls, client_options& options) {
  node_list nodes;
  const tls_options common = options.tls;
  const std::string common_file = options.password_file;
  const net::login_fetcher provider = net::function_fetcher(options.credentials);
  for (const std::string& url : urls) {
    options.tls = common;
    options.password_file = common_file;
    for (auto& each : net::open_nodes(url, options, provider)) {
      nodes.push_back(std::move(each));
    }
  }
  return nodes;
}

REDLATCH_ENTRY node_list open_urls(std::initializer_list<std::string_view> urls,
                                   client_options& options) {
  return open_urls(std::vector<std::string>(urls.begin(), urls.end()), options);
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace redlatch::detail
