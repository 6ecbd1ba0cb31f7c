#include <gtest/gtest.h>

#include <redlatch/detail/store/spare_commands.hpp>

namespace redlatch::detail {
namespace {

std::vector<command> used_request(std::size_t words) { return {command(words, "old")}; }

// How many requests of `words` get the memory of earlier ones, which had twice as many.
int reused(std::size_t words) {
  spare_commands spare;
  for (int count = 0; count < 200; ++count) {
    spare.give_back(used_request(2 * words));
  }
  int kept = 0;
  while (spare.take(words).front().capacity() >= 2 * words) {
    ++kept;
  }
  return kept;
}

TEST(spare_commands, a_command_gets_the_memory_of_an_earlier_one_and_none_of_its_words) {
  spare_commands spare;
  spare.give_back(used_request(500));
  EXPECT_LT(spare.take(6).front().capacity(), 500);
  const std::vector<command> next = spare.take(100);
  ASSERT_EQ(next, std::vector<command>(1));
  EXPECT_GE(next.front().capacity(), 500);
}

TEST(spare_commands, the_other_commands_of_a_request_are_never_used_again) {
  spare_commands spare;
  spare.give_back({{"SET", "key", "token"}, {"WAIT", "1", "100"}});
  spare.give_back({});
  EXPECT_EQ(spare.take(3), std::vector<command>(1));
  EXPECT_EQ(spare.take(3), std::vector<command>(1));
}

TEST(spare_commands, it_keeps_a_batch_of_short_commands_a_few_long_ones_and_no_huge_one) {
  EXPECT_EQ(reused(6), 64);
  EXPECT_EQ(reused(100), 4);
  EXPECT_EQ(reused(600), 0);
}

}  // namespace
}  // namespace redlatch::detail
