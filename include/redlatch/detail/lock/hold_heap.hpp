#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/hold.hpp>

namespace redlatch::detail {

/// The active holds, by when each next needs attention. It is a binary heap in which each hold
/// knows its place, so that a release leaves nothing behind.
class schedule {
 public:
  struct entry {
    clock::time_point due;
    hold_ptr of;
  };

  [[nodiscard]] bool empty() const noexcept { return heap_.empty(); }
  [[nodiscard]] const entry& first() const noexcept { return heap_.front(); }

  /// Adds a hold, or moves it.
  void set(const hold_ptr& of, clock::time_point due) {
    if (!of->active()) {
      of->place = static_cast<std::uint32_t>(heap_.size());
      heap_.push_back({due, of});
    }
    heap_[of->place].due = due;
    settle(of->place);
  }

  /// The caller must keep the hold alive.
  void remove(hold& of) {
    const std::size_t gap = std::exchange(of.place, hold::unscheduled);
    entry last = std::move(heap_.back());
    heap_.pop_back();
    if (gap < heap_.size()) {
      heap_[gap] = std::move(last);
      settle(gap);
    }
  }

 private:
  void put(std::size_t place, entry&& moved) noexcept {
    moved.of->place = static_cast<std::uint32_t>(place);
    heap_[place] = std::move(moved);
  }

  void settle(std::size_t place) noexcept {
    entry moving = std::move(heap_[place]);
    for (; place > 0 && moving.due < heap_[(place - 1) / 2].due; place = (place - 1) / 2) {
      put(place, std::move(heap_[(place - 1) / 2]));
    }
    for (std::size_t child = (2 * place) + 1; child < heap_.size(); child = (2 * place) + 1) {
      child += child + 1 < heap_.size() && heap_[child + 1].due < heap_[child].due ? 1U : 0U;
      if (heap_[child].due >= moving.due) {
        break;
      }
      put(place, std::move(heap_[child]));
      place = child;
    }
    put(place, std::move(moving));
  }

  std::vector<entry> heap_;
};

}  // namespace redlatch::detail
