#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace redlatch::detail {

/// An object that can be in one `indexed_set`.
class indexed {
 public:
  indexed() = default;
  indexed(const indexed&) = delete;
  indexed& operator=(const indexed&) = delete;
  virtual ~indexed() = default;

 private:
  template <class>
  friend class indexed_set;
  std::size_t index_ = 0;
};

/// Owns objects, in no order. Each knows its place, so adding and removing take constant time and,
/// unlike with a list, no allocation.
template <class Pointer>
class indexed_set {
 public:
  [[nodiscard]] bool empty() const noexcept { return items_.empty(); }
  [[nodiscard]] auto begin() const noexcept { return items_.begin(); }
  [[nodiscard]] auto end() const noexcept { return items_.end(); }

  void add(Pointer item) {
    item->index_ = items_.size();
    items_.push_back(std::move(item));
  }

  /// Returns the set's pointer to it.
  Pointer remove(const indexed& item) noexcept {
    items_.back()->index_ = item.index_;
    Pointer removed = std::exchange(items_[item.index_], nullptr);
    std::swap(items_[item.index_], items_.back());
    items_.pop_back();
    return removed;
  }

 private:
  std::vector<Pointer> items_;
};

}  // namespace redlatch::detail
