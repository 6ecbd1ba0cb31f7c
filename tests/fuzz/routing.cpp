// Redirects, slot maps and Sentinel messages never yield a slot or an address that cannot be used.
#include <string>
#include <vector>

#include <redlatch/detail/net/routing/replies.hpp>

#include "fuzz.hpp"

namespace {

namespace net = redlatch::detail::net;
using redlatch::reply;
using redlatch::fuzz::require;

/// Port 0 would let a server point the client at a Unix socket.
void check_address(const std::optional<net::endpoint>& server) {
  require(!server || (server->port != 0 && net::is_host(server->host)));
}

void check(const reply& answer) {
  const net::endpoint sender{"sender", 1};
  if (const auto next = net::parse_redirect(answer, sender)) {
    require(next->slot >= 0 && next->slot < net::slot_count && !net::is_demotion(answer));
    require(next->target.port != 0);
    require(next->target.host.empty() || net::is_host(next->target.host));
  }
  if (const auto ranges = net::parse_slot_map(answer, sender)) {
    for (const net::slot_range& range : *ranges) {
      require(range.first >= 0 && range.first <= range.last && range.last < net::slot_count);
      check_address(range.master);
      for (const net::endpoint& replica : range.replicas) {
        check_address(replica);
      }
    }
  }
  check_address(net::parse_master_address(answer));
  check_address(net::parse_switch_master(answer.text, "main"));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes = redlatch::fuzz::as_text(data, size);
  std::vector<reply> replies{{.type = redlatch::reply_type::error, .text = std::string{bytes}}};
  net::reply_reader{}.feed(bytes, replies);
  for (const reply& answer : replies) {
    check(answer);
  }
  return 0;
}
