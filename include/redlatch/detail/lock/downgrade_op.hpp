#pragma once

#include <utility>

#include <redlatch/detail/lock/acquire_reply.hpp>
#include <redlatch/detail/lock/lock_core.hpp>

namespace redlatch::detail {

/// Puts a reader in the place of a writer, with no other writer in between.
class downgrade_op {
 public:
  /// Gives the reader's hold. The writer's lease is given up in any case.
  static void start(lock_core& core, const hold_ptr& writer, const spec_ptr& reader, owner_kind by,
                    completion<hold_ptr> on_done) {
    const auto now = core.nodes.now();
    core.holds.drop_lease_ref(*writer);
    if (core.closed || !core.renewer.check(*writer, now)) {
      core.holds.release_if_unreferenced(writer);
      on_done({.error = core.explain(reader->key, lost())});
      return;
    }
    // Redlock's nodes say yes at different times. As for a renewal, that shows that nobody else has
    // the lock only while the writer is valid. One server's yes is enough at any time.
    const auto decide_by = core.nodes.is_redlock() ? writer->validity.end() : never;
    core.renewer.end(*writer, now);
    writer->min_hold_applies = false;
    const hold_ptr hold = new_hold(core.nodes, reader);
    ++core.open_downgrades;
    core.releaser.send_token(
        hold, {.request = core.nodes.scripts().downgrade(*writer, *hold),
               .deadline = core.nodes.io_deadline(),
               .on_decision = [&core, writer, hold, by, decide_by,
                               done = std::move(on_done)](const quorum_request& asked) {
                 --core.open_downgrades;
                 done(on_decision(core, writer, hold, by, asked, core.nodes.now() < decide_by));
               }});
  }

 private:
  static failure lost() { return {errc::lease_lost, "the write hold ended before the downgrade"}; }

  static outcome<hold_ptr> on_decision(lock_core& core, const hold_ptr& writer,
                                       const hold_ptr& reader, owner_kind by,
                                       const quorum_request& asked, bool in_time) {
    const acquire_reply reply = acquire_reply::read(core.nodes, asked, *reader->spec);
    const auto held_for = asked.sent_at() - writer->acquired;
    const bool won = reply.won && in_time && !core.closed;
    // Nodes that missed the conversion, or have yet to get a repair, still have the writer.
    if (!won || core.nodes.is_redlock() || writer->unanswered_on != 0) {
      core.releaser.start(writer, {});
    }
    if (won) {
      metrics::count(*reader->spec, &counters::attempts);
      core.metrics.report(*writer, event_type::released, held_for);
      reader->validity.begin(reply.valid_until);
      core.holds.begin(reader, asked.sent_at(), by);
      return {reader};
    }
    core.releaser.discard(reader);
    if (asked.count().denied() || !in_time) {
      core.renewer.report_loss(*writer, held_for,
                               in_time ? "the server no longer had it" : "its time ran out");
      return {.error = core.nodes.about_lock(reader->spec->key, lost())};
    }
    return {.error = core.explain(reader->spec->key, reply.error.value_or(asked.cause()))};
  }
};

}  // namespace redlatch::detail
