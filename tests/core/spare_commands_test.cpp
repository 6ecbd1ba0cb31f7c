#include <gtest/gtest.h>

#include <redlatch/detail/store/spare_commands.hpp>

namespace redlatch::detail {
namespace {

TEST(spare_commands, a_long_command_gets_the_memory_of_an_earlier_one_and_none_of_its_words) {
  spare_commands spare;
  spare.give_back(command(500, "old"));
  EXPECT_LT(spare.take(6).capacity(), 500);
  const command next = spare.take(100);
  EXPECT_TRUE(next.empty());
  EXPECT_GE(next.capacity(), 500);
}

TEST(spare_commands, it_keeps_no_huge_command_and_only_a_few_others) {
  spare_commands spare;
  spare.give_back(command(100'000));
  EXPECT_LT(spare.take(100).capacity(), 500);
  for (int count = 0; count < 20; ++count) {
    spare.give_back(command(500));
  }
  int kept = 0;
  while (spare.take(100).capacity() >= 500) {
    ++kept;
  }
  EXPECT_EQ(kept, 4);
}

}  // namespace
}  // namespace redlatch::detail
