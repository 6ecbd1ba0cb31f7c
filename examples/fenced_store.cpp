// No lock can stop a holder that stalls past its lease and then writes. A store that remembers the
// largest fence it has seen can.

#include <chrono>
#include <cstdint>
#include <string>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

// In SQL: UPDATE rows SET value = $1, fence = $2 WHERE id = $3 AND fence <= $2
struct store {
  std::string value{};
  std::uint64_t newest_fence = 0;

  bool write(const std::string& text, std::uint64_t fence) {
    const bool accepted = fence >= newest_fence;
    if (accepted) {
      value = text;
      newest_fence = fence;
    }
    example::say(text + ", fence " + std::to_string(fence) + (accepted ? ": stored" : ": refused"));
    return accepted;
  }
};

bool play(const std::string& url) {
  const redlatch::client client{url};
  store row;

  // A lease that is not renewed ends as that of a paused process does.
  redlatch::mutex stalling{
      client, example::name("row"), {.ttl = 1s, .auto_renew = false, .fenced = true}};
  const redlatch::lease stale = stalling.acquire();
  example::say("the first holder stalls");

  redlatch::mutex lock{client, example::name("row")};
  const redlatch::scoped_lock guard{lock, 20s};
  const bool fresh_stored = row.write("the second holder's write", guard.fence());
  const bool stale_stored = row.write("the first holder's late write", stale.fence());

  return fresh_stored && !stale_stored && !stale.valid();
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, play); }
