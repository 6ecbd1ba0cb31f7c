// No lock can stop a holder that stalls past its lease and then writes. A store outside Redis can,
// if it remembers the largest fence that it has seen. The read must leave its fence there too: in
// the order below, both writes would otherwise pass, and the last item would be sold twice.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <redlatch/redlatch.hpp>

#include "example.hpp"

namespace {

using namespace std::chrono_literals;

struct stock_row {
  int remaining = 1;
  std::uint64_t fence = 0;

  // UPDATE stock SET fence = $1 WHERE id = $2 AND fence <= $1 RETURNING remaining;
  std::optional<int> read(std::uint64_t mine) {
    if (fence > mine) {
      return std::nullopt;
    }
    fence = mine;
    return remaining;
  }

  // UPDATE stock SET remaining = $3 WHERE id = $2 AND fence = $1;
  bool write(std::uint64_t mine, int value) {
    remaining = fence == mine ? value : remaining;
    return fence == mine;
  }
};

bool sell(const std::string& who, stock_row& row, std::uint64_t fence, std::optional<int> seen) {
  const bool sold = seen.value_or(0) > 0 && row.write(fence, seen.value_or(0) - 1);
  example::say(who + " writes, with fence " + std::to_string(fence) +
               (sold ? ": sold" : ": refused"));
  return sold;
}

bool run_example(const std::string& url) {
  const redlatch::client client{url};
  stock_row row;

  // A lease that is not renewed ends as that of a paused process does.
  redlatch::mutex stalling{
      client, example::name("row"), {.ttl = 1s, .auto_renew = false, .fenced = true}};
  const redlatch::lease stale = stalling.acquire();
  const std::optional<int> first_saw = row.read(stale.fence());
  example::say("the first holder reads that 1 is left, and stalls");

  redlatch::mutex lock{client, example::name("row")};
  const redlatch::scoped_lock guard{lock, 20s};
  const std::optional<int> second_saw = row.read(guard.fence());
  example::say("the second holder reads that 1 is left");

  const bool stale_sold = sell("the first holder", row, stale.fence(), first_saw);
  const bool fresh_sold = sell("the second holder", row, guard.fence(), second_saw);
  return fresh_sold && !stale_sold && !stale.valid();
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
