#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include <redlatch/detail/lock/renewer.hpp>

namespace redlatch::detail {

/// Renews the key of a hold that has ended, for as long as this lives. A commit may have to wait
/// for longer than its hold had left, as while a slot migrates. The `renewer` cannot do this, since
/// it would take the commit's own release for a loss. Only the answer to the commit counts.
class commit_renewal : public std::enable_shared_from_this<commit_renewal> {
 public:
  commit_renewal(node_group& nodes, release_queue& releaser, hold_ptr hold,
                 clock::time_point key_ends)
      : nodes_{nodes}, releaser_{releaser}, hold_{std::move(hold)}, key_ends_{key_ends} {}

  void renew_in(clock::duration pause) {
    if (renewer::renewable(*hold_, nodes_.now() + pause)) {
      nodes_.loop.set(timer_, nodes_.now() + pause, [this] { renew(); });
    }
  }

 private:
  void renew() {
    const auto listener = [weak = weak_from_this()](const hold_ptr&, const hold_status& status) {
      if (const auto self = weak.lock()) {
        self->on_status(status);
      }
    };
    const auto op = std::make_shared<renew_op>(nodes_, releaser_, std::nullopt, listener);
    op->key_ends = key_ends_;
    sent_at_ = nodes_.now();
    op->start({hold_});
  }

  void on_status(const hold_status& status) {
    const clock::duration usable = hold_->spec->ttl - nodes_.options.clock_offset;
    if (!status.error) {
      key_ends_ = std::max(key_ends_, sent_at_ + usable);
    }
    renew_in(status.error ? std::min<clock::duration>(usable / 16, std::chrono::milliseconds{100})
                          : usable / 4);
  }

  node_group& nodes_;
  release_queue& releaser_;
  hold_ptr hold_;
  clock::time_point key_ends_;
  clock::time_point sent_at_{};
  timer timer_;
};

}  // namespace redlatch::detail
