#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/hold.hpp>

namespace redlatch::detail {

/// Holds, by when each next needs attention. It is a binary heap in which each hold knows its
/// index, so that a release leaves nothing behind.
class hold_heap {
 public:
  struct entry {
    clock::time_point due;
    hold_ptr hold;
  };

  [[nodiscard]] bool empty() const noexcept { return heap_.empty(); }
  [[nodiscard]] const entry& first() const noexcept { return heap_.front(); }
  [[nodiscard]] const std::vector<entry>& all() const noexcept { return heap_; }

  /// Adds a hold, or moves it.
  void set(const hold_ptr& hold, clock::time_point due) {
    if (hold->heap_index == hold::not_in_heap) {
      hold->heap_index = static_cast<std::uint32_t>(heap_.size());
      heap_.push_back({due, hold});
    }
    heap_[hold->heap_index].due = due;
    sift(hold->heap_index);
  }

  /// The caller must keep the hold alive.
  void remove(hold& hold) {
    const std::size_t gap = std::exchange(hold.heap_index, hold::not_in_heap);
    entry last = std::move(heap_.back());
    heap_.pop_back();
    if (gap < heap_.size()) {
      heap_[gap] = std::move(last);
      sift(gap);
    }
  }

 private:
  void put(std::size_t index, entry&& moved) noexcept {
    moved.hold->heap_index = static_cast<std::uint32_t>(index);
    heap_[index] = std::move(moved);
  }

  void sift(std::size_t index) noexcept {
    entry moving = std::move(heap_[index]);
    for (; index > 0 && moving.due < heap_[(index - 1) / 2].due; index = (index - 1) / 2) {
      put(index, std::move(heap_[(index - 1) / 2]));
    }
    for (std::size_t child = (2 * index) + 1; child < heap_.size(); child = (2 * index) + 1) {
      child += child + 1 < heap_.size() && heap_[child + 1].due < heap_[child].due ? 1U : 0U;
      if (heap_[child].due >= moving.due) {
        break;
      }
      put(index, std::move(heap_[child]));
      index = child;
    }
    put(index, std::move(moving));
  }

  std::vector<entry> heap_;
};

}  // namespace redlatch::detail
