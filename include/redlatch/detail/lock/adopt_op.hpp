#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/lock/acquire_reply.hpp>
#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/lock/vote_check.hpp>

namespace redlatch::detail {

/// Begins a hold under a token that another process has detached. It asks with a renewal. But the
/// detached hold may have ended long ago, so Redlock's answers count only as an acquire's would.
class adopt_op final : public std::enable_shared_from_this<adopt_op> {
 public:
  adopt_op(lock_core& core, const spec_ptr& spec, std::string_view token, owner_kind by,
           completion<hold_ptr> on_done)
      : core_{core},
        hold_{new_hold(core.nodes, spec)},
        started_at_{core.nodes.now()},
        on_done_{std::move(on_done)},
        by_{by} {
    hold_->adopted_token = std::make_unique<const std::string>(token);
    hold_->maybe_stored_on = core.nodes.everyone();
    hold_->extended = true;
  }

  void send() {
    const held_key item{hold_.get(), &spec().key, spec().ttl};
    store_request request = core_.nodes.store().renew({&item, 1});
    request.creates_holder = true;
    quorum_request::start(
        core_.nodes, {.request = std::move(request),
                      .deadline = started_at_ + core_.nodes.options.io_timeout,
                      .on_decision = [self = shared_from_this()](
                                         const quorum_request& asked) { self->on_decision(asked); },
                      .on_node_result =
                          [&core = core_, hold = hold_](const node_result& result) {
                            core.releaser.on_renewal(hold, result);
                          }});
  }

 private:
  [[nodiscard]] const lock_spec& spec() const noexcept { return *hold_->spec; }

  void on_decision(const quorum_request& asked) {
    const acquire_reply reply = acquire_reply::read(core_.nodes, asked, spec());
    if (core_.closed || (!reply.won && !asked.count().denied())) {
      const failure why = core_.explain(spec().key, reply.error.value_or(asked.cause()));
      core_.metrics.failed(spec(), core_.nodes.now() - started_at_, why);
      on_done_({.error = why});
    } else if (!reply.won) {
      metrics::count(spec(), &counters::busy);
      on_done_({});
    } else if (votes_.must_repeat(core_.nodes, asked, reply.valid_until)) {
      send();
    } else {
      hold_->validity.begin(reply.valid_until);
      core_.holds.begin(hold_, started_at_, by_);
      on_done_({hold_});
    }
  }

  lock_core& core_;
  hold_ptr hold_;
  clock::time_point started_at_;
  completion<hold_ptr> on_done_;
  vote_check votes_;
  owner_kind by_;
};

/// Gives the hold, or null if the key no longer has that token.
inline void start_adopt(lock_core& core, const spec_ptr& spec, std::string_view token,
                        owner_kind by, completion<hold_ptr> on_done) {
  if (token.empty()) {
    reject("the token to adopt is empty");
  }
  check_size("the token", token, max_name_size);
  if (core.closed) {
    on_done({.error = core.refusal(spec->key)});
    return;
  }
  metrics::count(*spec, &counters::attempts);
  std::make_shared<adopt_op>(core, spec, token, by, std::move(on_done))->send();
}

}  // namespace redlatch::detail
