// How long fence counters stay on the server.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct fence_retention : testing::TestWithParam<setting> {
  deployment nodes{GetParam().servers};
};
INSTANTIATE_TEST_SUITE_P(, fence_retention,
                         testing::Values(setting{"single"},
                                         setting{"redlock", {.shape = topology::redlock}}),
                         testing::PrintToStringParamName());

TEST_P(fence_retention, ends_the_counters_and_later_fences_still_rise) {
  const test_client owner{nodes.url("fence_retention=1s")};
  const auto fence_every_kind = [&] {
    std::vector<std::uint64_t> fences;
    for (const kind of : every_kind) {
      for (const bool fenced : {false, true}) {
        if (has_fences(of) && GetParam().supports(of)) {
          const std::string name = name_of(of) + (fenced ? " fenced" : "");
          fences.push_back(take(*owner.make(of, name, {.fenced = fenced})).fence());
        }
      }
    }
    return fences;
  };
  const auto earlier = fence_every_kind();
  EXPECT_FALSE(nodes.keys("*:fence:*").empty());
  EXPECT_TRUE(eventually([&] { return nodes.keys().empty(); }, 1s + slack));
  EXPECT_GT(std::ranges::min(fence_every_kind()), std::ranges::max(earlier));
}

TEST(fence_retention_option, is_an_hour_unless_it_is_set_and_must_be_positive) {
  const server redis;
  const auto time_left_with = [&](const client_options& options) {
    redis.call({"FLUSHALL"});
    EXPECT_GT(take(*test_client{redis.url(), options}.make(kind::mutex, "job")).fence(), 0);
    return static_cast<double>(redis.call({"PTTL", redis.keys().at(0)}).integer);
  };
  EXPECT_NEAR(time_left_with({}), 3'600'000, 5000);
  EXPECT_NEAR(time_left_with({.fence_retention = 48h}), 48 * 3'600'000, 5000);
  EXPECT_TRUE(fails_with(
      errc::invalid_argument, [&] { return time_left_with({.fence_retention = -1s}); },
      "fence_retention"));
}

TEST(fence_counter, takes_no_more_memory_than_the_manual_says) {
  const server redis;
  const test_client owner{redis.url(), {.owner = "host-0123456789:4321"}};
  const auto memory_after = [&](int first, int count) {
    for (int index = first; index < first + count; ++index) {
      const std::string name = "order:2026:" + std::to_string(100'000'000 + index);
      EXPECT_GT(owner.open<mutex>(name, {.fenced = true}).acquire().fence(), 0);
    }
    return std::stoll(redis.info("used_memory"));
  };
  const long long before = memory_after(0, 10);
  const long long each = (memory_after(10, 2000) - before) / 2000;
  RecordProperty("bytes_each", std::to_string(each));
  EXPECT_LE(each, 300);
}

}  // namespace
}  // namespace redlatch::test
