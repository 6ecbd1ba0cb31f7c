#pragma once

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <redlatch/detail/os/socket.hpp>

namespace redlatch::detail {

/// The addresses of a host, or why there are none.
struct host_addresses {
  std::vector<socket_address> found{};
  std::string error{};
};

/// Looks a host up. With `numeric_only` it takes only an IP address, and never blocks. Otherwise it
/// may block for any time.
inline host_addresses look_up_host(const std::string& host, std::uint16_t port, bool numeric_only) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV | (numeric_only ? AI_NUMERICHOST : 0);
  addrinfo* list = nullptr;
  const int status = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{list, &::freeaddrinfo};
  host_addresses result;
  for (const addrinfo* each = list; each != nullptr; each = each->ai_next) {
    result.found.emplace_back(each->ai_addr, each->ai_addrlen);
  }
  if (result.found.empty()) {
    result.error = ::gai_strerror(status);
  }
  return result;
}

/// The shortest spelling of an IPv6 address. Any other text comes back as it is.
inline std::string canonical_ipv6(const std::string& host) {
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool is_ipv6 = ::inet_pton(AF_INET6, host.c_str(), &address) == 1 &&
                       ::inet_ntop(AF_INET6, &address, text.data(), text.size()) != nullptr;
  return is_ipv6 ? text.data() : host;
}

}  // namespace redlatch::detail
