#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resp.hpp>

// Pure parsers of the replies that say where to send commands.
namespace redlatch::detail::net {

inline constexpr int slot_count = 16384;

/// Whether the reply shows that its server has stopped being a master.
inline bool is_demotion(const reply& answer) { return is_error(answer, error_kind::demoted); }

inline bool is_redirect(const reply& answer) {
  return is_error(answer, error_kind::moved) || is_error(answer, error_kind::ask);
}

inline std::optional<endpoint> make_endpoint(std::string_view host, std::int64_t port) {
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  if (!is_host(host) || port < 1 || port > 65535) {
    return std::nullopt;
  }
  return endpoint{std::string{host}, static_cast<std::uint16_t>(port)};
}

struct redirect {
  bool ask = false;
  int slot = 0;
  endpoint target{};
};

/// Parses `MOVED slot host:port` or `ASK slot host:port`. An empty host means that of `sender`. The
/// host "?" means that the sender does not know it, and gives a target with an empty host.
inline std::optional<redirect> parse_redirect(const reply& answer, const endpoint& sender) {
  const std::string_view text = answer.text;
  const std::size_t first = text.find(' ');
  const std::size_t second = text.find(' ', first + 1);
  const std::size_t colon = text.rfind(':');
  if (!is_redirect(answer) || colon == std::string_view::npos || colon < second) {
    return std::nullopt;
  }
  const auto slot = parse_number(text.substr(first + 1, second - first - 1), slot_count - 1);
  const std::string_view host = text.substr(second + 1, colon - second - 1);
  auto target = make_endpoint(host.empty() || host == "?" ? sender.host : host,
                              parse_port(text.substr(colon + 1)));
  if (!slot || !target) {
    return std::nullopt;
  }
  if (host == "?") {
    target->host.clear();
  }
  return redirect{is_error(answer, error_kind::ask), static_cast<int>(*slot), *target};
}

struct slot_range {
  int first = 0;
  int last = 0;
  endpoint master{};
  std::vector<endpoint> replicas{};
};

/// Parses `[host, port, id, [name, value...]]`. A nil or empty host means that of `sender`, and
/// "?" that the node lacks the preferred kind of address, so that another must do.
inline std::optional<endpoint> parse_slot_node(const reply& node, const endpoint& sender) {
  if (node.elements.size() < 2) {
    return std::nullopt;
  }
  std::string_view host = node.elements[0].text;
  if (host == "?" && node.elements.size() > 3) {
    const std::vector<reply>& extra = node.elements[3].elements;
    for (std::size_t at = 0; at + 1 < extra.size(); at += 2) {
      if (extra[at].text == "ip" || extra[at].text == "hostname") {
        host = extra[at + 1].text;
      }
    }
  }
  return make_endpoint(host.empty() ? sender.host : host, node.elements[1].integer);
}

/// Parses the reply to `CLUSTER SLOTS`. Ranges whose master has no usable address are left out.
inline std::optional<std::vector<slot_range>> parse_slot_map(const reply& answer,
                                                             const endpoint& sender) {
  if (answer.type != reply_type::array) {
    return std::nullopt;
  }
  std::vector<slot_range> ranges;
  std::int64_t covered = 0;
  for (const reply& entry : answer.elements) {
    const std::vector<reply>& parts = entry.elements;
    if (parts.size() < 3 || parts[0].type != reply_type::integer ||
        parts[1].type != reply_type::integer || parts[0].integer < 0 ||
        parts[0].integer > parts[1].integer || parts[1].integer >= slot_count) {
      return std::nullopt;
    }
    covered += parts[1].integer - parts[0].integer + 1;
    if (covered > slot_count) {
      return std::nullopt;
    }
    const auto master = parse_slot_node(parts[2], sender);
    if (!master) {
      continue;
    }
    ranges.push_back(
        {static_cast<int>(parts[0].integer), static_cast<int>(parts[1].integer), *master, {}});
    for (std::size_t at = 3; at < parts.size(); ++at) {
      if (const auto replica = parse_slot_node(parts[at], sender)) {
        ranges.back().replicas.push_back(*replica);
      }
    }
  }
  return ranges;
}

/// The IDs of the masters and replicas in the reply to `CLUSTER SLOTS`.
inline std::set<std::string> parse_node_ids(const reply& answer) {
  std::set<std::string> ids;
  for (const reply& range : answer.elements) {
    for (const reply& node : range.elements) {
      if (node.elements.size() > 2 && !node.elements[2].text.empty()) {
        ids.insert(node.elements[2].text);
      }
    }
  }
  return ids;
}

/// A Cluster has no ID of its own. Two maps are of one Cluster if they have a node in common.
inline bool share_a_node(const std::set<std::string>& left, const std::set<std::string>& right) {
  return std::ranges::any_of(left, [&right](const std::string& id) { return right.contains(id); });
}

inline failure other_cluster() {
  return {errc::unavailable,
          "is not in the Cluster that this client first reached; if that one was replaced, make a "
          "new client"};
}

/// Parses the reply to `SENTINEL get-master-addr-by-name`.
inline std::optional<endpoint> parse_master_address(const reply& answer) {
  if (answer.elements.size() != 2) {
    return std::nullopt;
  }
  return make_endpoint(answer.elements[0].text, parse_port(answer.elements[1].text));
}

/// The new master in `name old-host old-port new-host new-port`, if the message is about `name`.
inline std::optional<endpoint> parse_switch_master(std::string_view message,
                                                   std::string_view name) {
  const auto take_last = [&message] {
    const std::size_t space = message.rfind(' ');
    const bool found = space != std::string_view::npos;
    const std::string_view word = found ? message.substr(space + 1) : std::string_view{};
    message = message.substr(0, found ? space : 0);
    return word;
  };
  const auto take_endpoint = [&take_last] {
    const std::uint16_t port = parse_port(take_last());
    return make_endpoint(take_last(), port);
  };
  const auto to = take_endpoint();
  const auto from = take_endpoint();
  return message == name && from ? to : std::nullopt;
}

}  // namespace redlatch::detail::net
