#include "hosted/names.hpp"

#include <dlfcn.h>
#include <netdb.h>

#include <map>
#include <mutex>
#include <utility>

namespace {

struct name_table {
  std::mutex mutex;
  std::map<std::string, std::vector<int>> ports;
};

name_table& table() {
  static auto* const instance = new name_table;  // A lookup may outlive `main`.
  return *instance;
}

std::vector<int> ports_of(const std::string& host) {
  const std::scoped_lock guard{table().mutex};
  const auto found = table().ports.find(host);
  return found == table().ports.end() ? std::vector<int>{} : found->second;
}

}  // namespace

/// Stands in for the C library's, so that no test depends on a name server, or reaches one.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** list) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  addrinfo numeric = *hints;
  numeric.ai_flags |= AI_NUMERICHOST;
  std::vector<int> ports = ports_of("*");
  if (ports.empty() && numeric.ai_flags != hints->ai_flags) {
    ports = ports_of(host);
  }
  if (ports.empty()) {
    return real(host, service, &numeric, list);
  }
  for (const int port : ports) {
    if (const int status = real("127.0.0.1", std::to_string(port).c_str(), &numeric, list)) {
      return status;
    }
    list = &(*list)->ai_next;
  }
  return 0;
}

namespace redlatch::test {

host_name::host_name(std::string name, std::vector<int> ports) : name_{std::move(name)} {
  point_to(std::move(ports));
}

host_name::~host_name() { point_to({}); }

void host_name::point_to(std::vector<int> ports) const {
  const std::scoped_lock guard{table().mutex};
  table().ports[name_] = std::move(ports);
}

}  // namespace redlatch::test
