#pragma once

#include <string>
#include <vector>

namespace redlatch::test {

/// Makes a host name resolve to 127.0.0.1 with each of these ports in turn, while this lives. The
/// `ipv6_ports` follow, with that address mapped to IPv6. The name "*" stands for every host, IP
/// addresses included. No other name resolves in this program.
class host_name {
 public:
  host_name(std::string name, const std::vector<int>& ports,
            const std::vector<int>& ipv6_ports = {});
  host_name(const host_name&) = delete;
  host_name& operator=(const host_name&) = delete;
  ~host_name();

  void point_to(const std::vector<int>& ports, const std::vector<int>& ipv6_ports = {}) const;

 private:
  std::string name_;
};

}  // namespace redlatch::test
