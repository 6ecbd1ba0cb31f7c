// Any text is a usable URL or an `invalid_argument`, and any text can be a password.
#include <string>

#include <redlatch/detail/net/url.hpp>

#include "fuzz.hpp"

namespace {

namespace net = redlatch::detail::net;
using redlatch::fuzz::require;

void check_as_url(std::string_view text) {
  try {
    redlatch::client_options options;
    const net::url parsed = net::parse_url(text, options);
    require(!parsed.servers.empty() && parsed.database >= 0);
    require(options.io_timeout.count() >= 0 && options.io_timeout <= redlatch::max_ttl);
    for (const net::endpoint& server : parsed.servers) {
      require(parsed.shape == net::layout::unix_socket
                  ? server.port == 0 && server.host.size() <= redlatch::detail::max_socket_path
                  : server.port != 0 && net::is_host(server.host));
    }
  } catch (const redlatch::error& failure) {
    require(failure.code() == redlatch::errc::invalid_argument);
  }
}

void check_as_password(const std::string& text) {
  try {
    redlatch::client_options options;
    net::parse_url("redis://user:s3cret" + text + "s3cret@host:0", options);
  } catch (const redlatch::error& failure) {
    require(!redlatch::detail::contains(failure.what(), "s3cret"));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = redlatch::fuzz::as_text(data, size);
  check_as_url(text);
  check_as_password(std::string{text});
  return 0;
}
