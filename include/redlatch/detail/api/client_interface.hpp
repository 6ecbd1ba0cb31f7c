#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/detail/store/kind.hpp>
#include <redlatch/inspection.hpp>
#include <redlatch/options.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch {

enum class release_result;

namespace detail {

struct hold;
struct lock_spec;
using hold_ptr = std::shared_ptr<hold>;
using spec_ptr = std::shared_ptr<const lock_spec>;

/// Who keeps a hold.
enum class keeper {
  lease,   ///< A lease, on any thread.
  scope,   ///< A lease that also counts as this thread's, for re-entry and deadlock checks.
  thread,  ///< This thread, until its `unlock`.
};

/// The engine as the public types see it; they hold the contracts. It is abstract so that only a
/// file that makes a client compiles the engine.
class service {
 public:
  service() = default;
  service(const service&) = delete;
  service& operator=(const service&) = delete;
  virtual ~service() = default;

  /// Checks a lock's names and options, with no I/O. `permits` is 0 for a kind that has none.
  virtual spec_ptr define(const kind& of, std::span<const std::string_view> names,
                          const lock_options& options, std::int64_t permits) = 0;
  /// Ends this thread's holds through a lock object that is being destroyed.
  virtual void forget(const lock_spec& spec) noexcept = 0;
  /// A lock's first name, which also gives the common order of locks.
  [[nodiscard]] virtual std::string_view name(const lock_spec& spec) const noexcept = 0;
  /// Whether one hold of `a` serves for `b` too. Throws if it would keep `b` out instead.
  [[nodiscard]] virtual bool covers(const lock_spec& a, const lock_spec& b) const = 0;
  /// The servers' addresses, for messages.
  [[nodiscard]] virtual std::string_view address() const noexcept = 0;

  /// Null if the lock stayed busy or the wait was stopped.
  virtual hold_ptr acquire(const spec_ptr& spec, clock::duration patience,
                           const std::stop_token& stop, keeper by) = 0;
  virtual hold_ptr adopt(const spec_ptr& spec, std::string_view token) = 0;
  /// Ends `from`, also if it throws.
  virtual hold_ptr downgrade(const hold_ptr& from, const spec_ptr& reader) = 0;
  /// An acquire by `keeper::thread`.
  virtual bool lock(const spec_ptr& spec, clock::duration patience) = 0;
  virtual void unlock(const lock_spec& spec) noexcept = 0;
  [[nodiscard]] virtual bool held_by_this_thread(const lock_spec& spec) noexcept = 0;

  [[nodiscard]] virtual bool is_of(const hold& of, const lock_spec& spec) const noexcept = 0;
  [[nodiscard]] virtual clock::duration remaining(hold& of) noexcept = 0;
  [[nodiscard]] virtual std::stop_token stop_token(const hold_ptr& of) = 0;
  [[nodiscard]] virtual std::string token(const hold& of) = 0;
  virtual std::uint64_t fence(const hold_ptr& of) = 0;
  virtual bool verify(const hold_ptr& of) = 0;
  virtual bool extend(const hold_ptr& of, clock::duration ttl) = 0;
  virtual release_result release(const hold_ptr& of) noexcept = 0;
  /// Releases a lease that was never used: with no `min_hold`, and waiting only for a moment.
  virtual void roll_back(const hold_ptr& of) noexcept = 0;
  virtual std::string detach(const hold_ptr& of) = 0;

  [[nodiscard]] virtual statistics stats() = 0;
  virtual lock_info inspect(std::string_view name) = 0;
  virtual std::vector<lock_info> list(std::string_view prefix) = 0;
  virtual bool force_unlock(std::string_view name) = 0;
  virtual std::vector<std::string> sweep(std::string_view prefix, sweep_mode mode) = 0;
};

/// Lets the public types reach each other's insides, and nobody else.
struct access {
  template <class T>
  static auto& service_of(T& owner) noexcept {
    return owner.service_;
  }

  template <class T>
  static auto& handle_of(T& owner) noexcept {
    return owner.handle_;
  }

  template <class T>
  static void roll_back(T& unused) noexcept {
    unused.roll_back();
  }

  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T{std::forward<Arguments>(arguments)...};
  }
};

}  // namespace detail
}  // namespace redlatch
