#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// What one request for a lock came to, over all the nodes.
struct acquire_reply {
  bool won = false;
  /// If it won, when the hold ends.
  clock::time_point valid_until{};
  /// Set if it neither won nor found the lock busy.
  std::optional<failure> error{};
  /// Some nodes granted it and others did not.
  bool partial = false;
  /// A request got no answer, so asking again will tell more.
  bool may_have_run = false;
  /// A node had to put the waiter in its queue.
  bool newly_queued = false;
  /// The request could not use the lock's queue, as while its slot migrates.
  bool missed_queue = false;
  std::int64_t time_left = -1;
  std::int64_t ticket = 0;
  std::int64_t place = 0;
  /// A semaphore has room, under this other permit number.
  std::uint32_t free_permit = 0;

  static acquire_reply read(node_group& nodes, const quorum_request& asked, const lock_spec& spec) {
    const quorum_count& count = asked.count();
    acquire_reply reply{.partial = count.yes > 0};
    if (count.granted()) {
      reply.valid_until =
          detail::valid_until(asked.sent_at(), spec.ttl, nodes.options.clock_offset);
      reply.won = nodes.now() < reply.valid_until;
      if (!reply.won) {
        reply.error = {errc::unavailable, "the answer took longer than the ttl"};
      }
      return reply;
    }
    if (!count.contested()) {
      reply.error = asked.cause();
    }
    quorum_count full{count.nodes};
    std::uint64_t offers = 0;
    asked.for_each_result([&](const node_result& each) {
      reply.may_have_run = reply.may_have_run || each.may_have_run;
      if (each.no()) {
        reply.add_refusal(each);
        // Each offer has the same chance. With a fixed rule, such as the largest, a waiter could go
        // round numbers that only a minority has free.
        const auto offered = static_cast<std::uint32_t>(each.field(free_permit_field));
        full.no += offered == 0 ? 1U : 0U;
        if (offered != 0 && nodes.random() % ++offers == 0) {
          reply.free_permit = offered;
        }
      }
    });
    reply.free_permit = full.denied() ? 0 : reply.free_permit;
    const bool migrating =
        asked.any_result([](const node_result& each) { return each.error && each.met_migration; });
    reply.missed_queue =
        spec.uses_queue && !nodes.is_redlock() && (reply.error ? migrating : reply.ticket == 0);
    return reply;
  }

  /// Whether a second request must follow an acquire's first at once. A wait needs one to join the
  /// queue. After `SET NX`, only a script can tell a holder from data of another type, or find the
  /// token of a request whose answer was lost.
  [[nodiscard]] bool needs_follow_up(bool was_set_nx, bool may_wait) const noexcept {
    return free_permit == 0 &&
           (error ? was_set_nx && may_have_run && error->transient() : was_set_nx || may_wait);
  }

 private:
  // The fields of a no from lua/acquire.lua.
  enum : std::uint8_t {
    time_left_field,
    ticket_field,
    place_field,
    newly_queued_field,
    free_permit_field
  };

  void add_refusal(const node_result& refusal) {
    if (refusal.answer.elements.size() <= free_permit_field) {
      return;
    }
    const bool is_full = refusal.field(free_permit_field) == 0;
    time_left = std::max(time_left, is_full ? refusal.field(time_left_field) : -1);
    ticket = std::max(ticket, refusal.field(ticket_field));
    place = std::max(place, refusal.field(place_field));
    newly_queued = newly_queued || refusal.field(newly_queued_field) != 0;
  }
};

}  // namespace redlatch::detail
