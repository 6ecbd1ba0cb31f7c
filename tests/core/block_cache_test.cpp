#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <redlatch/detail/util/block_cache.hpp>

namespace redlatch::detail {
namespace {

// Gives back `blocks` in order, and takes as many again.
std::vector<void*> taken_again(std::vector<void*> blocks, std::size_t size) {
  for (void* each : blocks) {
    block_cache::deallocate(each, size);
  }
  for (void*& each : blocks) {
    each = block_cache::allocate(size);
  }
  return blocks;
}

TEST(block_cache, it_keeps_blocks_up_to_its_limit_and_gives_the_newest_first) {
  const block_cache cache{2};
  const std::vector<void*> first{block_cache::allocate(64), block_cache::allocate(64),
                                 block_cache::allocate(64)};
  const std::vector<void*> again = taken_again(first, 64);
  EXPECT_EQ(again[0], first[1]);
  EXPECT_EQ(again[1], first[0]);
  for (void* each : again) {
    block_cache::deallocate(each, 64);
  }
}

TEST(block_cache, a_block_serves_only_its_own_size) {
  const block_cache cache{10};
  std::set<void*> kept;
  for (std::size_t size = 1; size <= block_cache::largest_block + 16; ++size) {
    void* const block = block_cache::allocate(size);
    EXPECT_FALSE(kept.contains(block)) << size;
    std::memset(block, 1, size);
    if (size % sizeof(void*) == 0 && size <= block_cache::largest_block) {
      kept.insert(block);
    }
    block_cache::deallocate(block, size);
  }
}

TEST(block_cache, the_allocators_take_what_it_has_kept) {
  struct object : cached_object {
    std::array<char, 64> bytes;
  };
  const block_cache cache{10};
  std::vector<std::pair<std::uintptr_t, std::size_t>> kept;
  for (std::size_t size = sizeof(void*); size <= 128; size += sizeof(void*)) {
    void* const block = block_cache::allocate(size);
    kept.emplace_back(std::bit_cast<std::uintptr_t>(block), size);
    block_cache::deallocate(block, size);
  }
  const auto is_in_a_kept_block = [&](const void* made) {
    return std::ranges::any_of(kept, [&](const auto& block) {
      return std::bit_cast<std::uintptr_t>(made) - block.first < block.second;
    });
  };
  EXPECT_TRUE(is_in_a_kept_block(make_cached<int>().get()));
  EXPECT_TRUE(is_in_a_kept_block(std::make_unique<object>().get()));
  EXPECT_FALSE(is_in_a_kept_block(std::make_shared<int>().get()));
}

TEST(block_cache, an_object_may_outlive_the_cache_and_its_thread) {
  std::shared_ptr<std::vector<int>> made;
  std::jthread{[&made] {
    const block_cache cache{10};
    made = make_cached<std::vector<int>>(3, 7);
  }}.join();
  EXPECT_EQ(*made, std::vector(3, 7));
}

}  // namespace
}  // namespace redlatch::detail
