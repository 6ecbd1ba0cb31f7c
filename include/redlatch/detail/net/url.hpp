#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/url_query.hpp>
#include <redlatch/detail/os/resolver.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail::net {

inline constexpr std::size_t max_url_size = std::size_t{128} << 10U;

enum class layout : std::uint8_t { single, unix_socket, sentinel, cluster, redlock };

/// What a URL says, apart from the options in its query.
struct url {
  layout shape = layout::single;
  bool tls = false;
  std::string user{};
  std::string password{};
  std::vector<endpoint> servers{};
  std::string master_name{};
  int database = 0;
};

/// One spelling for all the ways to write a host that can be told equal without DNS.
inline std::string canonical_host(const std::string& host) {
  std::string name = canonical_ipv6(lower_case(host));
  if (name.starts_with("::ffff:") && contains(name, ".")) {
    name.erase(0, 7);
  }
  if (name.ends_with('.')) {
    name.pop_back();
  }
  return name == "127.0.0.1" || name == "::1" ? "localhost" : name;
}

/// Takes a URL apart from left to right.
class url_parser {
 public:
  explicit url_parser(std::string_view text) : rest_{text} {}

  url parse(client_options& options) {
    trim();
    refuse_other_notations(rest_, find_query(rest_, true));
    const std::size_t whole = rest_.size();
    take_scheme();
    take_credentials(rest_.size() != whole);
    std::string_view place = take_until(rest_, '?');
    // An @ further on may end a password that holds a ?, and then `place` is part of it.
    secret_ = contains(rest_, "@");
    if (result_.shape == layout::unix_socket) {
      set_socket(place);
    } else {
      set_servers(take_until(place, '/'));
      set_path(place);
    }
    apply_query(rest_, result_.tls, options, result_.database);
    return result_;
  }

 private:
  static constexpr std::size_t none = std::string_view::npos;
  /// In a mangled URL any part may be a password, so a message shows only a few characters.
  static constexpr std::size_t longest_shown = 3;

  void trim() {
    if (rest_.size() > max_url_size) {
      bad_url("it is longer than the limit of " + std::to_string(max_url_size) + " bytes");
    }
    constexpr std::string_view space = " \t\r\n\f\v";
    const std::size_t first = rest_.find_first_not_of(space);
    if (first == none) {
      bad_url("it is empty; expected something like redis://host:6379");
    }
    rest_ = rest_.substr(first, rest_.find_last_not_of(space) + 1 - first);
  }

  void take_scheme() {
    const std::string scheme = lower_case(rest_.substr(0, rest_.find("://")));
    if (scheme.size() == rest_.size() ||
        scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-._") != none) {
      if (scheme.starts_with("unix:/")) {
        result_.shape = layout::unix_socket;
        rest_.remove_prefix(5);
      } else if (scheme.starts_with("redis:/") || scheme.starts_with("rediss:/")) {
        bad_url("the scheme must be followed by ://");
      }
      return;
    }
    rest_.remove_prefix(scheme.size() + 3);
    std::string_view suffix = scheme;
    const std::string_view base = take_until(suffix, '+');
    result_.tls = base == "rediss" || base == "valkeys";
    const bool plain = base == "redis" || base == "valkey";
    const bool known = plain || result_.tls;
    if (scheme == "unix" || (plain && suffix == "unix")) {
      result_.shape = layout::unix_socket;
    } else if (known && suffix == "sentinel") {
      result_.shape = layout::sentinel;
    } else if (known && suffix == "cluster") {
      result_.shape = layout::cluster;
    } else if (known && suffix == "redlock") {
      result_.shape = layout::redlock;
    } else if (!known || base != scheme) {
      const bool safe = known ? suffix.size() <= longest_shown
                              : is_one_of(scheme, {"http", "https", "tcp", "tls", "ssl"});
      bad_url("unknown scheme" + (safe ? " '" + scheme + "'" : "") +
              "; use unix, or redis or rediss with an optional +sentinel, +cluster or +redlock");
    }
  }

  /// The first `?name=`, of a known option if `known`.
  static std::size_t find_query(std::string_view text, bool known) {
    for (std::size_t at = text.find('?'); at != none; at = text.find('?', at + 1)) {
      const std::string_view tail = text.substr(at + 1);
      const std::size_t size = tail.find_first_of("=?@");
      if (size != none && tail[size] == '=' && (!known || is_option(tail.substr(0, size)))) {
        return at;
      }
    }
    return none;
  }

  /// Passwords are pasted with @, /, # and ? unencoded, so they end at the last @ before the query.
  void take_credentials(bool after_scheme) {
    const bool socket = result_.shape == layout::unix_socket;
    const std::size_t end = rest_.substr(0, find_query(rest_, true)).rfind(socket ? "@/" : "@");
    if (end == none || (socket && rest_.starts_with('/'))) {
      return;
    }
    std::string_view login = rest_.substr(0, end);
    if (find_query(login, false) != none) {
      // Guessing wrong would send one secret to a host that is named by the tail of another.
      bad_url("unknown option, or a password with ? and = in it; write ? in a password as %3F");
    }
    refuse_misplaced_scheme(login, after_scheme);
    rest_.remove_prefix(end + 1);
    const bool several = result_.shape != layout::single && !socket;
    if (several && holds_hosts(login, result_.shape == layout::redlock && !contains(rest_, ","))) {
      bad_url(
          "one login serves all hosts, as in redis+redlock://:password@h1,h2,h3; for a login each, "
          "give redlatch::quorum one URL for each server; write a comma in a password as %2C");
    }
    has_login_ = true;
    if (contains(login, ":")) {
      result_.user = percent_decode(take_until(login, ':'));
    }
    result_.password = percent_decode(login);
  }

  [[nodiscard]] std::string shown(std::string_view part) const {
    const bool safe = !secret_ && (part.size() <= longest_shown || parse_number(part, 99'999));
    return safe ? "'" + printable(part) + "'" : "(not shown as it may be part of a password)";
  }

  void set_socket(std::string_view place) {
    const std::string path = percent_decode(place);
    if (!path.starts_with('/') || path.size() < 2 || path.find('\0') != none) {
      bad_url("a Unix socket needs an absolute path, as in unix:///run/redis.sock");
    }
    if (path.size() > max_socket_path) {
      bad_url("the socket path is longer than " + std::to_string(max_socket_path) + " bytes");
    }
    result_.servers.push_back({path, 0});
  }

  void set_servers(std::string_view list) {
    if (contains(list, ",") && result_.shape == layout::single) {
      bad_url("several hosts need redis+sentinel://, redis+cluster:// or redis+redlock://");
    }
    for (bool more = true; more;) {
      more = contains(list, ",");
      const endpoint added = parse_server(take_until(list, ','));
      if (result_.shape == layout::redlock) {
        refuse_repeat(added);
      }
      result_.servers.push_back(added);
    }
  }

  void refuse_repeat(const endpoint& added) const {
    for (const endpoint& each : result_.servers) {
      if (each.port == added.port && canonical_host(each.host) == canonical_host(added.host)) {
        bad_url("server number " + std::to_string(result_.servers.size() + 1) +
                " is named twice; Redlock needs independent servers");
      }
    }
  }

  [[nodiscard]] endpoint parse_server(std::string_view text) const {
    endpoint server{.port = result_.shape == layout::sentinel ? std::uint16_t{26379}
                                                              : std::uint16_t{6379}};
    while (text.starts_with(' ')) {
      text.remove_prefix(1);
    }
    if (text.starts_with('[') && contains(text, "]")) {
      server.host = percent_decode(take_until(text, ']').substr(1));
    } else if (text.find(':') != text.rfind(':') || text.starts_with('[')) {
      bad_url("bad host; an IPv6 address goes in brackets, as in redis://[::1]:6379");
    } else {
      server.host = text.substr(0, text.find(':'));
      text.remove_prefix(server.host.size());
    }
    if (server.host.empty()) {
      bad_url("the host is missing");
    }
    if (!is_host(server.host)) {
      bad_url("bad host " + shown(server.host));
    }
    if (!text.empty()) {
      const std::string_view port = text.substr(1);
      server.port = text.starts_with(':') ? parse_port(port) : std::uint16_t{0};
      if (server.port == 0) {
        // In `user:password` with the host forgotten, the password stands where a port would.
        const bool safe = has_login_ || parse_number(port, 99'999).has_value();
        bad_url("the port " + (safe ? shown(port) + " " : "") + "must be a number from 1 to 65535");
      }
    }
    return server;
  }

  void set_path(std::string_view path) {
    while (path.ends_with('/')) {
      path.remove_suffix(1);
    }
    if (result_.shape == layout::sentinel) {
      const std::string_view name = take_until(path, '/');
      // The name appears in every message, so it must not swallow a misplaced login or option.
      if (name.find_first_of(" \t\r\n=&") != none) {
        bad_url("the master name has a space, = or & in it; options start with ?");
      }
      result_.master_name = percent_decode(name);
      if (result_.master_name.empty()) {
        bad_url("the master name is missing, as in redis+sentinel://host:26379/mymaster");
      }
    }
    if (!path.empty()) {
      result_.database = parse_count("the database " + shown(path), path);
    }
  }

  std::string_view rest_;
  url result_;
  bool has_login_ = false;
  bool secret_ = false;
};

/// Parses a URL and writes its query into `options`. Throws `errc::invalid_argument`.
inline url parse_url(std::string_view text, client_options& options) {
  return url_parser{text}.parse(options);
}

}  // namespace redlatch::detail::net
