#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/lock/outcome.hpp>
#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// Gets a hold its fence. Every counter of the hold, one for each key on each node, proposes a
/// number. If there are several, the largest is written back to a majority for every key before it
/// is used, so that any later holder meets it.
class fence_op : public std::enable_shared_from_this<fence_op> {
 public:
  /// `proposed` is the largest proposal that came with the acquire, or 0. If the outcome is that
  /// the hold stands, it has its fence. It may complete at once.
  static void start(node_group& nodes, hold_ptr hold, std::uint64_t proposed,
                    completion<bool> on_done) {
    const auto op = std::make_shared<fence_op>(nodes, std::move(hold), std::move(on_done));
    op->largest_ = proposed;
    if (proposed == 0) {
      op->send();
    } else {
      op->write_back_maximum();
    }
  }

  fence_op(node_group& nodes, hold_ptr hold, completion<bool> on_done)
      : nodes_{nodes}, hold_{std::move(hold)}, on_done_{std::move(on_done)} {}

 private:
  enum class state : std::uint8_t { proposing, writing_back, finished };

  void send() {
    open_ = hold_->spec->keys().size();
    const std::uint64_t minimum = state_ == state::proposing ? 0 : largest_;
    for (const std::string& key : hold_->spec->keys()) {
      quorum_request::start(
          nodes_, {.request = nodes_.scripts().fence(*hold_, key, minimum),
                   .deadline = nodes_.io_deadline(),
                   .on_decision = [self = shared_from_this()](const quorum_request& asked) {
                     self->on_decision(asked);
                   }});
    }
  }

  void on_decision(const quorum_request& asked) {
    if (state_ == state::finished) {
      return;
    }
    if (!asked.count().granted()) {
      finish(asked.count().denied() ? hold_status{} : hold_status{.error = asked.cause()});
    } else if (state_ == state::proposing) {
      largest_ = std::max(largest_, asked.largest());
      if (--open_ == 0) {
        write_back_maximum();
      }
    } else if (--open_ == 0) {
      finish({true});
    }
  }

  void write_back_maximum() {
    assert(state_ == state::proposing);
    state_ = state::writing_back;
    if (nodes_.is_redlock() || hold_->spec->all_keys) {
      send();
    } else {
      finish({true});
    }
  }

  void finish(hold_status status) {
    state_ = state::finished;
    status.value = status.value && hold_->validity.stands(nodes_.now());
    if (status.value && hold_->fence == 0) {
      hold_->fence = largest_;
    }
    std::exchange(on_done_, nullptr)(std::move(status));
  }

  node_group& nodes_;
  hold_ptr hold_;
  completion<bool> on_done_;
  std::uint64_t largest_ = 0;
  std::size_t open_ = 0;
  state state_ = state::proposing;
};

}  // namespace redlatch::detail
