#pragma once

#include <cstdint>
#include <utility>

#include <redlatch/detail/lock/acquire_reply.hpp>
#include <redlatch/detail/lock/release_queue.hpp>
#include <redlatch/detail/lock/wait_lists.hpp>

namespace redlatch::detail {

/// Who an acquisition is to the servers: its token, which changes whenever some of the nodes have
/// to give it back, and its ticket in their queues, which never does.
class candidate {
 public:
  candidate(context& engine, releases& cleanup, const spec_ptr& spec)
      : engine_{engine}, releases_{cleanup}, hold_{engine.new_hold(spec)} {
    if (spec->of->seated && engine.is_quorum()) {
      hold_->seat = 1 + static_cast<std::uint32_t>(engine.random.draw() % spec->permits);
    }
  }

  /// What becomes the hold if it wins.
  [[nodiscard]] const hold_ptr& current() const noexcept { return hold_; }

  /// Whether the opening request is `SET NX PX`.
  [[nodiscard]] bool opens_bare() const noexcept {
    return hold_->spec->of->plain && !hold_->spec->fenced;
  }

  /// The cheapest request that can win.
  call opening() { return opens_bare() ? engine_.make.set_if_absent(*hold_) : request(nullptr); }

  /// A request that is safe to repeat. It queues if it has a room to be told in.
  call request(const room* told_in, bool take = true) {
    if (told_in == nullptr || !engine_.make.queues(*hold_->spec)) {
      return engine_.make.acquire(*hold_, nullptr);
    }
    hold_->queued = true;
    const place_in_line line{ticket_, rooms::record(*told_in, engine_.now()), take};
    return engine_.make.acquire(*hold_, &line);
  }

  /// Keeps the first ticket that it is given. Returns whether the server had forgotten it since.
  bool note_ticket(const attempt& result) {
    const bool forgotten = result.newly_queued && ticket_ != 0 && !engine_.is_quorum();
    ticket_ = ticket_ == 0 ? result.ticket : ticket_;
    return forgotten;
  }

  /// Gives back whatever the token got, and draws another, for `seat` unless that is 0. With a
  /// room, the new one takes its place in the queues first and the release serves nobody, or rivals
  /// would pass the scraps round without end.
  void start_over(std::uint32_t seat, const room* told_in) {
    const hold_ptr old = std::exchange(hold_, engine_.new_hold(hold_->spec));
    hold_->seat = seat != 0 ? seat : old->seat;
    const bool keep_place = told_in != nullptr && old->queued;
    if (keep_place) {
      ballot::start(engine_, {.question = request(told_in, false),
                              .deadline = engine_.io_deadline(),
                              .subject = hold_});
    }
    old->retired = true;
    if (releases::needed(*old)) {
      releases_.start(old, {.quiet = keep_place});
    }
  }

 private:
  context& engine_;
  releases& releases_;
  hold_ptr hold_;
  std::int64_t ticket_ = 0;
};

}  // namespace redlatch::detail
