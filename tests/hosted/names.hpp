#pragma once

#include <string>
#include <vector>

namespace redlatch::test {

/// Makes a host name resolve to 127.0.0.1 with each of these ports in turn, while this lives. The
/// name "*" stands for every host, IP addresses included. No other name resolves in this program.
class host_name {
 public:
  host_name(std::string name, std::vector<int> ports);
  host_name(const host_name&) = delete;
  host_name& operator=(const host_name&) = delete;
  ~host_name();

  void point_to(std::vector<int> ports) const;

 private:
  std::string name_;
};

}  // namespace redlatch::test
