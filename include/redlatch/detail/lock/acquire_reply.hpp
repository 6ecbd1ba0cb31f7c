#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// What one request for a lock came to, over all the nodes.
struct attempt {
  bool won = false;
  /// Set if it neither won nor found the lock busy.
  std::optional<failure> trouble{};
  /// Some nodes granted it and others did not.
  bool partial = false;
  /// A request got no answer, so asking again will tell more.
  bool doubt = false;
  /// A node had to put the waiter in its queue.
  bool newly_queued = false;
  std::int64_t time_left = -1;
  std::int64_t ticket = 0;
  std::int64_t place = 0;
  /// A semaphore has room, at this other seat.
  std::uint32_t free_seat = 0;

  /// Reads the votes on an acquire. If it won, `of` is valid from now on.
  static attempt read(const ballot& votes, hold& of, clock::time_point now) {
    const tally& count = votes.count();
    attempt result{.partial = count.yes > 0};
    if (count.carried()) {
      of.term.begin(valid_until(votes.sent(), of.spec->ttl));
      result.won = of.term.stands(now);
      if (!result.won) {
        result.trouble = {errc::unavailable, "the answer took longer than the ttl"};
      }
      return result;
    }
    if (!count.opposed()) {
      result.trouble = votes.why();
    }
    tally full{count.nodes};
    votes.for_each_vote([&](const vote& each) {
      result.doubt = result.doubt || each.doubt;
      if (each.no()) {
        result.add_refusal(each);
        full.no += each.field(4) == 0 ? 1U : 0U;
      }
    });
    result.free_seat = full.refused() ? 0 : result.free_seat;
    return result;
  }

 private:
  // See the acquire script for the fields.
  void add_refusal(const vote& refusal) {
    if (refusal.answer.elements.size() < 5) {
      return;
    }
    time_left = std::max(time_left, refusal.field(4) == 0 ? refusal.field(0) : -1);
    ticket = std::max(ticket, refusal.field(1));
    place = std::max(place, refusal.field(2));
    newly_queued = newly_queued || refusal.field(3) != 0;
    free_seat = std::max(free_seat, static_cast<std::uint32_t>(refusal.field(4)));
  }
};

}  // namespace redlatch::detail
