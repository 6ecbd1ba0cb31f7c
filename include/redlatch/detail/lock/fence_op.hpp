#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <redlatch/detail/lock/renew_op.hpp>
#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// Gets a hold its fence. Every counter of the hold, one for each key on each node, proposes a
/// number. If there are several, the largest is written back to a majority for every key before it
/// is used, so that any later holder meets it.
class fencing : public std::enable_shared_from_this<fencing> {
 public:
  using listener = std::function<void(const verdict&)>;

  /// `proposed` is the largest proposal that came with the acquire, or 0. If the verdict is that
  /// the hold stands, it has its fence. The listener may be called at once.
  static void start(context& engine, hold_ptr of, std::uint64_t proposed, listener on_done) {
    const auto run = std::make_shared<fencing>(engine, std::move(of), std::move(on_done));
    run->largest_ = proposed;
    if (proposed == 0) {
      run->ask(0);
    } else {
      run->agree();
    }
  }

  fencing(context& engine, hold_ptr of, listener on_done)
      : engine_{engine}, hold_{std::move(of)}, on_done_{std::move(on_done)} {}

 private:
  void ask(std::uint64_t floor) {
    open_ = hold_->spec->keys().size();
    for (const std::string& key : hold_->spec->keys()) {
      ballot::start(engine_,
                    {.question = engine_.make.fence(*hold_, key, floor),
                     .deadline = engine_.io_deadline(),
                     .on_decision = [self = shared_from_this(), floor](const ballot& votes) {
                       self->hear(votes, floor);
                     }});
    }
  }

  void hear(const ballot& votes, std::uint64_t floor) {
    if (!votes.count().carried()) {
      finish(votes.count().refused() ? verdict{} : verdict{.trouble = votes.why()});
      return;
    }
    largest_ = floor == 0 ? std::max(largest_, votes.largest()) : floor;
    if (--open_ > 0) {
      return;
    }
    if (floor == 0) {
      agree();
    } else {
      finish({.stands = true});
    }
  }

  void agree() {
    if (engine_.is_quorum() || hold_->spec->keys().size() > 1) {
      ask(largest_);
    } else {
      finish({.stands = true});
    }
  }

  void finish(verdict result) {
    result.stands = result.stands && hold_->term.stands(engine_.now());
    if (result.stands && hold_->fence == 0) {
      hold_->fence = largest_;
    }
    if (on_done_) {
      std::exchange(on_done_, nullptr)(result);
    }
  }

  context& engine_;
  hold_ptr hold_;
  listener on_done_;
  std::uint64_t largest_ = 0;
  std::size_t open_ = 0;
};

}  // namespace redlatch::detail
