// Any bytes give replies within the limits, and the same ones however the network cuts them up.
#include <vector>

#include <redlatch/detail/net/resp.hpp>

#include "fuzz.hpp"

namespace {

namespace net = redlatch::detail::net;
using redlatch::reply;
using redlatch::fuzz::require;

std::vector<reply> read_in_pieces(std::string_view bytes, std::size_t piece) {
  net::reply_reader reader;
  std::vector<reply> replies;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    if (const net::maybe_failure found = reader.feed(bytes.substr(at, piece), replies)) {
      require(found->code == redlatch::errc::protocol);
      break;
    }
  }
  return replies;
}

void compare(const std::vector<reply>& left, const std::vector<reply>& right, int depth) {
  require(left.size() == right.size() && (left.empty() || depth <= net::max_reply_depth));
  for (std::size_t at = 0; at < left.size(); ++at) {
    require(left[at].answered() && left[at].type == right[at].type);
    require(left[at].integer == right[at].integer && left[at].text == right[at].text);
    compare(left[at].elements, right[at].elements, depth + 1);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes = redlatch::fuzz::as_text(data, size);
  compare(read_in_pieces(bytes, size), read_in_pieces(bytes, 1 + (size % 7)), 0);
  return 0;
}
