#include <gtest/gtest.h>

#include <redlatch/detail/lock/background_releases.hpp>

namespace redlatch::detail {
namespace {
using namespace std::chrono_literals;

constexpr clock::time_point began{1h};

TEST(background_releases, the_oldest_release_of_a_key_counts_until_it_is_removed) {
  background_releases open;
  for (const auto from : {began + 2ms, began, began}) {
    open.add("stock", from);
  }
  EXPECT_FALSE(open.contains("stock", began - 1ns));
  open.remove("stock", began);
  EXPECT_TRUE(open.contains("stock", began));
  open.remove("stock", began);
  EXPECT_FALSE(open.contains("stock", began + 1ms));
  EXPECT_TRUE(open.contains("stock", began + 2ms));
}

TEST(background_releases, keys_do_not_count_for_each_other) {
  background_releases open;
  for (int key = 0; key < 2000; key += 2) {
    open.add(std::to_string(key), began);
  }
  for (int key = 0; key < 2000; ++key) {
    EXPECT_EQ(open.contains(std::to_string(key), began), key % 2 == 0) << key;
  }
}

}  // namespace
}  // namespace redlatch::detail
