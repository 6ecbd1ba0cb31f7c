#include "hosted/names.hpp"

#include <dlfcn.h>
#include <netdb.h>

#include <map>
#include <mutex>
#include <utility>

namespace {

using addresses = std::vector<std::pair<const char*, int>>;

struct name_table {
  std::mutex mutex;
  std::map<std::string, addresses> names;
};

name_table& table() {
  static auto* const instance = new name_table;  // A lookup may outlive `main`.
  return *instance;
}

addresses addresses_of(const std::string& host) {
  const std::scoped_lock guard{table().mutex};
  const auto found = table().names.find(host);
  return found == table().names.end() ? addresses{} : found->second;
}

}  // namespace

/// Stands in for the C library's, so that no test depends on a name server, or reaches one.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** list) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  addrinfo numeric = *hints;
  numeric.ai_flags |= AI_NUMERICHOST;
  addresses found = addresses_of("*");
  if (found.empty() && numeric.ai_flags != hints->ai_flags) {
    found = addresses_of(host);
  }
  if (found.empty()) {
    return real(host, service, &numeric, list);
  }
  for (const auto& [address, port] : found) {
    if (const int status = real(address, std::to_string(port).c_str(), &numeric, list)) {
      return status;
    }
    list = &(*list)->ai_next;
  }
  return 0;
}

namespace redlatch::test {

host_name::host_name(std::string name, const std::vector<int>& ports,
                     const std::vector<int>& ipv6_ports)
    : name_{std::move(name)} {
  point_to(ports, ipv6_ports);
}

host_name::~host_name() { point_to({}); }

void host_name::point_to(const std::vector<int>& ports, const std::vector<int>& ipv6_ports) const {
  addresses all;
  for (const int port : ports) {
    all.emplace_back("127.0.0.1", port);
  }
  for (const int port : ipv6_ports) {
    all.emplace_back("::ffff:127.0.0.1", port);
  }
  const std::scoped_lock guard{table().mutex};
  table().names[name_] = std::move(all);
}

}  // namespace redlatch::test
