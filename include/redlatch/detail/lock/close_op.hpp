#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/lock_core.hpp>

namespace redlatch::detail {

/// Closes a client. `basic_client::close` has the contract.
class close_op final : public cancellable {
 public:
  static void start(lock_core& core, clock::duration grace, completion<nothing> on_done) {
    core.closed = true;
    core.observer.on_closing();
    const std::vector<cancel_handle> others(core.running.begin(), core.running.end());
    for (const cancel_handle& each : others) {
      detail::cancel(each);
    }
    const auto op = std::make_shared<close_op>(core, grace, std::move(on_done));
    core.running.add(op);
    op->check();
  }

  close_op(lock_core& core, clock::duration grace, completion<nothing> on_done)
      : core_{core},
        grace_end_{deadline_after(core.nodes.now(), grace)},
        on_done_{std::move(on_done)} {}

  /// A second `close` does not cut this one short.
  void cancel() override {}

 private:
  enum class state : std::uint8_t { waiting_for_holders, releasing };

  static constexpr std::chrono::milliseconds check_interval{2};

  void check() {
    const auto now = core_.nodes.now();
    if (state_ == state::waiting_for_holders && (!core_.renewer.any() || now >= grace_end_)) {
      state_ = state::releasing;
      while (const hold_ptr hold = core_.renewer.any()) {
        core_.renewer.lose(*hold, "the client was closed");
        core_.releaser.start(hold, {});
      }
      core_.releaser.flush();
    }
    // Every release has its result within `io_timeout`, and a commit within three times that.
    // A release can follow the commit.
    if (state_ == state::waiting_for_holders || !core_.releaser.idle() ||
        !core_.guarded_calls.empty() || core_.open_downgrades > 0) {
      core_.nodes.loop.set(timer_, now + check_interval, [this] { check(); });
      return;
    }
    const auto self = core_.running.remove(*this);
    on_done_({});
  }

  lock_core& core_;
  clock::time_point grace_end_;
  completion<nothing> on_done_;
  timer timer_;
  state state_ = state::waiting_for_holders;
};

}  // namespace redlatch::detail
