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

  /// Tells all copies that it will unlock nothing more. Any thread may call it.
  void end() noexcept { shared_->ended = true; }

  [[nodiscard]] bool has_ended() const noexcept { return shared_ && shared_->ended; }

 private:
  struct state {
    explicit state(std::uint64_t given) noexcept : id{given} {}

    std::uint64_t id;
    std::atomic<bool> ended = false;
  };

  std::shared_ptr<state> shared_;
};

}  // namespace redlatch::detail
