#include <gtest/gtest.h>

#include <redlatch/detail/lock/background_releases.hpp>

namespace redlatch::detail {
namespace {
using namespace std::chrono_literals;

constexpr clock::time_point start{1h};

TEST(background_releases, the_oldest_release_of_a_key_counts_until_it_is_removed) {
  background_releases open;
  for (const auto from : {start + 2ms, start, start}) {
    open.add("stock", from);
  }
  EXPECT_FALSE(open.contains("stock", start - 1ns));
  open.remove("stock", start);
  EXPECT_TRUE(open.contains("stock", start));
  open.remove("stock", start);
  EXPECT_FALSE(open.contains("stock", start + 1ms));
  EXPECT_TRUE(open.contains("stock", start + 2ms));
}

TEST(background_releases, keys_do_not_count_for_each_other) {
  background_releases open;
  for (int key = 0; key < 2000; key += 2) {
    open.add(std::to_string(key), start);
  }
  for (int key = 0; key < 2000; ++key) {
    EXPECT_EQ(open.contains(std::to_string(key), start), key % 2 == 0) << key;
  }
}

}  // namespace
}  // namespace redlatch::detail
