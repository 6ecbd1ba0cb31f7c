// Each kind's invariant, over processes of which some die while holding.

#include <algorithm>
#include <csignal>
#include <sstream>

#include "locks/harness/fixtures.hpp"
#include "locks/processes/worker.hpp"

namespace redlatch::test {
namespace {

/// The time for which a worker had a lock. One that died had it for as long as it was promised.
struct span {
  long long start = 0;
  long long end = 0;
  std::uint64_t fence = 0;
  int weight = 0;
};

std::vector<span> spans_of(const process& worker, int weight = 0) {
  const std::string output = worker.output();
  std::istringstream lines{output.substr(0, output.rfind('\n') + 1)};
  std::vector<span> spans;
  for (std::string word; lines >> word;) {
    if (word == "in") {
      span& next = spans.emplace_back(span{.weight = weight});
      lines >> next.start >> next.end >> next.fence;
    } else if (long long left = 0; lines >> left) {
      spans.back().end = std::min(spans.back().end, left);
    }
  }
  return spans;
}

void expect_within_capacity_and_rising_fences(std::vector<span> spans, int capacity) {
  std::ranges::sort(spans, {}, &span::start);
  std::vector<span> open;
  std::uint64_t last_fence = 0;
  for (const span& next : spans) {
    // A worker that was kept from running until its lease had ended never claimed to hold.
    if (next.end <= next.start) {
      continue;
    }
    std::erase_if(open, [&](const span& each) { return each.end <= next.start; });
    open.push_back(next);
    int load = 0;
    for (const span& each : open) {
      load += each.weight;
    }
    ASSERT_LE(load, capacity) << "at " << next.start;
    if (next.fence != 0) {
      ASSERT_GT(next.fence, std::exchange(last_fence, next.fence)) << "at " << next.start;
    }
  }
}

/// Runs five workers, of which the first two die in a hold. Readers alternate with writers.
void expect_invariant_through_deaths(const std::string& url, kind of) {
  constexpr int count = 5;
  constexpr int victims = 2;
  const int capacity = of == kind::permit ? 2 : count;
  std::vector<process> workers;
  std::vector<int> weights;
  for (int index = 0; index < count; ++index) {
    const kind own = index % 2 == 0 ? of : rival_of(of);
    weights.push_back(has_fences(own) ? capacity : 1);
    workers.push_back(start_worker({.part = role::contend,
                                    .url = url,
                                    .of = own,
                                    .ttl = short_ttl,
                                    .permits = capacity,
                                    .fatal_hold = index < victims ? 10 + (5 * index) : 0}));
  }
  std::vector<span> spans;
  for (std::size_t index = 0; index < victims; ++index) {
    ASSERT_EQ(workers[index].wait_for(patience), 128 + SIGKILL) << workers[index].errors();
  }
  const long long all_expired = (clock::now() + short_ttl).time_since_epoch().count();
  for (std::size_t index = victims; index < workers.size(); ++index) {
    EXPECT_TRUE(eventually([&] {
      return std::ranges::count_if(spans_of(workers[index]),
                                   [&](const span& each) { return each.start > all_expired; }) >= 5;
    })) << workers[index].errors();
  }
  for (std::size_t index = 0; index < workers.size(); ++index) {
    workers[index].kill();
    std::ranges::copy(spans_of(workers[index], weights[index]), std::back_inserter(spans));
  }
  expect_within_capacity_and_rising_fences(spans, capacity);
}

struct invariant : testing::TestWithParam<kind> {};
REDLATCH_FOR_EACH_KIND(invariant);

TEST_P(invariant, stands_while_holders_are_killed) {
  const server redis;
  expect_invariant_through_deaths(redis.url(), GetParam());
}

struct redlock_invariant : testing::TestWithParam<kind> {};
INSTANTIATE_TEST_SUITE_P(, redlock_invariant,
                         testing::Values(kind::mutex, kind::reader, kind::permit, kind::multi,
                                         kind::redisson),
                         testing::PrintToStringParamName());

TEST_P(redlock_invariant, stands_while_holders_are_killed) {
  const deployment nodes{{.shape = topology::redlock}};
  expect_invariant_through_deaths(nodes.url(), GetParam());
}

}  // namespace
}  // namespace redlatch::test
