#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace redlatch::detail {

/// Who asks for a lock, for re-entry and deadlock checks. To the blocking calls it is a thread.
/// Two objects with one id are the same owner.
class owner {
 public:
  /// Nobody.
  owner() = default;

  /// `id` is not 0, and is never given to another owner.
  explicit owner(std::uint64_t id) : shared_{std::make_shared<state>(id)} {}

  /// 0 for nobody.
  [[nodiscard]] std::uint64_t id() const noexcept { return shared_ ? shared_->id : 0; }

  /// Tells all copies that it will unlock nothing more. Any thread may call it. It takes effect
  /// when it has been called once more than `postpone_end`.
  void end() const noexcept { --shared_->ends_left; }

  /// Keeps it from ending before an unlock that it has posted. Call `end` after that unlock.
  void postpone_end() const noexcept { ++shared_->ends_left; }

  [[nodiscard]] bool has_ended() const noexcept { return shared_ && shared_->ends_left == 0; }

 private:
  struct state {
    explicit state(std::uint64_t given) noexcept : id{given} {}

    std::uint64_t id;
    std::atomic<std::uint32_t> ends_left = 1;
  };

  std::shared_ptr<state> shared_;
};

}  // namespace redlatch::detail
