// Host names that are slow to resolve.

#include <dlfcn.h>
#include <netdb.h>

#include <atomic>
#include <string_view>
#include <thread>

#include "driver.hpp"
#include "support/net.hpp"
#include "support/server.hpp"

namespace {

std::atomic<int> slow_lookups{0};
/// `slow.invalid` does not resolve until this is set. Then its first address has this port.
std::atomic<int> slow_first_port{0};

}  // namespace

/// Stands in for the C library's, since no real name server can be made slow from here.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** list) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  if (host == nullptr || std::string_view{host} != "slow.invalid" ||
      (hints->ai_flags & AI_NUMERICHOST) != 0) {
    return real(host, service, hints, list);
  }
  ++slow_lookups;
  slow_first_port.wait(0);
  const int status = real("127.0.0.1", std::to_string(slow_first_port).c_str(), hints, list);
  return status != 0 ? status : real("127.0.0.1", service, hints, &(*list)->ai_next);
}

namespace redlatch::test {
namespace {

using namespace std::chrono_literals;

TEST(slow_dns, is_outlasted_with_one_thread_and_every_address_is_tried) {
  const server redis;
  const reserved_port nobody;
  slow_lookups = 0;
  slow_first_port = 0;
  const std::string url = "slow.invalid:" + std::to_string(redis.port());
  {
    driver hasty{url + "?connect_timeout=20ms"};
    for (int attempt = 0; attempt < 3; ++attempt) {
      expect_failure(hasty.call({"PING"}), reply_type::not_sent, errc::unavailable,
                     "timed out resolving");
    }
  }
  driver client{url};
  request& batch = client.submit({{"PING"}});
  EXPECT_TRUE(client.run_beside([] { return slow_lookups >= 2; }));
  slow_first_port = nobody.number();
  slow_first_port.notify_all();
  EXPECT_EQ(client.finish(batch).at(0).text, "PONG");
  EXPECT_EQ(slow_lookups, 2);
}

TEST(slow_dns, an_old_result_is_not_used_even_if_the_next_lookup_is_slow_too) {
  const server former;
  const server present;
  driver client{"slow.invalid:1?connect_timeout=300ms"};
  const auto look_up_slowly = [&](const server& redis) {
    slow_first_port = 0;
    expect_failure(client.call({"PING"}), reply_type::not_sent, errc::unavailable,
                   "timed out resolving");
    slow_first_port = redis.port();
    slow_first_port.notify_all();
  };
  look_up_slowly(former);
  std::this_thread::sleep_for(2s);  // The age is what is tested.
  look_up_slowly(present);
  EXPECT_TRUE(eventually([&] { return client.call({"SET", "k", "v"}).text == "OK"; }));
  EXPECT_THAT(former.keys(), testing::IsEmpty());
}

}  // namespace
}  // namespace redlatch::test
