#pragma once

#include <memory>
#include <utility>

#include <redlatch/detail/lock/lock_core.hpp>

namespace redlatch::detail {

/// Waits until a time by the client's clock. It ends early if it is cancelled or the client closes.
class sleep_op final : public cancellable {
 public:
  static cancel_handle start(lock_core& core, clock::time_point until,
                             completion<nothing> on_done) {
    const auto op = std::make_shared<sleep_op>(core, std::move(on_done));
    core.running.add(op);
    core.nodes.loop.set(op->timer_, core.closed ? core.nodes.now() : until,
                        [self = op.get()] { self->finish(); });
    return op;
  }

  sleep_op(lock_core& core, completion<nothing> on_done)
      : core_{core}, on_done_{std::move(on_done)} {}

  void cancel() override {
    if (timer_.due() != never) {
      timer_.fire();
    }
  }

 private:
  void finish() {
    const auto self = core_.running.remove(*this);
    on_done_({});
  }

  lock_core& core_;
  completion<nothing> on_done_;
  timer timer_;
};

}  // namespace redlatch::detail
