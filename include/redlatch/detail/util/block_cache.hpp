#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace redlatch::detail {

/// While it lives, its thread keeps the small blocks that it frees, and uses them again. The I/O
/// thread makes and ends the objects of many calls at a time, but glibc has a fast path for only
/// seven blocks of a size.
///
/// Every block comes from `operator new`. So any thread may free it, also after the cache has
/// ended.
class block_cache {
 public:
  static constexpr std::size_t largest_block = 1024;

  /// It keeps at most `limit` blocks of each size. A thread may have one at a time.
  explicit block_cache(std::size_t limit) noexcept : limit_{limit} { current() = this; }
  block_cache(const block_cache&) = delete;
  block_cache& operator=(const block_cache&) = delete;

  ~block_cache() {
    current() = nullptr;
    for (free_list& each : lists_) {
      while (each.count > 0) {
        ::operator delete(each.pop());
      }
    }
  }

  [[nodiscard]] static void* allocate(std::size_t size) {
    free_list* const list = list_for(size);
    return list != nullptr && list->count > 0 ? list->pop() : ::operator new(size);
  }

  /// `size` is what `allocate` was given.
  static void deallocate(void* block, std::size_t size) noexcept {
    free_list* const list = list_for(size);
    if (list != nullptr && list->count < current()->limit_) {
      list->push(block);
    } else {
      ::operator delete(block);
    }
  }

 private:
  struct free_block {
    free_block* next;
  };

  struct free_list {
    void push(void* block) noexcept {
      first = ::new (block) free_block{first};
      ++count;
    }

    void* pop() noexcept {
      --count;
      return std::exchange(first, first->next);
    }

    free_block* first = nullptr;
    std::size_t count = 0;
  };

  static constexpr std::size_t size_step = sizeof(free_block);

  static block_cache*& current() noexcept {
    thread_local block_cache* of_this_thread = nullptr;
    return of_this_thread;
  }

  // Null if this thread keeps no such blocks.
  static free_list* list_for(std::size_t size) noexcept {
    const bool is_kept = size > 0 && size <= largest_block && size % size_step == 0;
    return is_kept && current() != nullptr ? &current()->lists_[(size / size_step) - 1] : nullptr;
  }

  std::size_t limit_;
  std::array<free_list, largest_block / size_step> lists_{};
};

/// Gives a container or a shared object its memory through the `block_cache`.
template <class T>
struct cached_allocator {
  using value_type = T;

  cached_allocator() = default;
  template <class Other>
  cached_allocator(const cached_allocator<Other>& /*other*/) noexcept {}  // NOLINT(*-explicit-*)

  [[nodiscard]] T* allocate(std::size_t count) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    return static_cast<T*>(block_cache::allocate(count * item_size));
  }

  void deallocate(T* block, std::size_t count) noexcept {
    block_cache::deallocate(static_cast<void*>(block), count * item_size);
  }

  friend bool operator==(cached_allocator, cached_allocator) = default;

 private:
  static constexpr std::size_t item_size = sizeof(T);  // NOLINT(bugprone-sizeof-expression)
};

/// `std::make_shared` through the `block_cache`.
template <class T, class... Arguments>
std::shared_ptr<T> make_cached(Arguments&&... arguments) {
  return std::allocate_shared<T>(cached_allocator<T>{}, std::forward<Arguments>(arguments)...);
}

/// A base class that makes `new` go through the `block_cache`.
struct cached_object {
  static void* operator new(std::size_t size) { return block_cache::allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept {
    block_cache::deallocate(block, size);
  }
};

}  // namespace redlatch::detail
