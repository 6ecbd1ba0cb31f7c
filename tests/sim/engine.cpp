#include "sim/engine.hpp"

#include <map>
#include <utility>

#include <redlatch/detail/lock/acquire_call.hpp>
#include <redlatch/detail/lock/admin_ops.hpp>
#include <redlatch/detail/lock/adopt_op.hpp>
#include <redlatch/detail/lock/claim_op.hpp>
#include <redlatch/detail/lock/define_lock.hpp>
#include <redlatch/detail/lock/downgrade_op.hpp>
#include <redlatch/detail/lock/expiry_queue.hpp>
#include <redlatch/detail/lock/guarded_checks.hpp>
#include <redlatch/detail/lock/guarded_op.hpp>
#include <redlatch/detail/lock/lease_ops.hpp>

namespace redlatch::sim {
namespace {

struct stop_signal final : detail::loss_signal {
  std::function<void()> on_stop;
};

void fire(const detail::hold& hold) {
  if (hold.signal) {
    static_cast<stop_signal&>(*hold.signal).on_stop();
  }
}

/// Turns one of the engine's outcomes into the simulation's.
template <class T>
detail::completion<T> passing_to(engine::completion done) {
  return [done = std::move(done)](detail::outcome<T> got) {
    engine::outcome result{.error = std::move(got.error)};
    if constexpr (std::is_same_v<T, engine::hold_ptr>) {
      result.hold = std::move(got.value);
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
      result.fence = got.value;
    }
    if constexpr (std::is_same_v<T, release_result>) {
      result.yes = got.value == release_result::released;
    } else {
      result.yes = got.value != T{};
    }
    done(std::move(result));
  };
}

/// The name of each script, by its hash.
std::map<std::string, std::string_view> names_of_scripts() {
  std::map<std::string, std::string_view> names;
  for (std::size_t name = 0; name < detail::script_names.size(); ++name) {
    for (std::size_t variant = 0; variant < 3 * detail::storage_count; ++variant) {
      const std::string source = detail::script_source(
          static_cast<detail::script_name>(name),
          {static_cast<detail::storage>(variant / 3), variant % 3 == 1, variant % 3 == 2});
      names[detail::sha1_hex(source)] = detail::script_names.at(name);
    }
  }
  return names;
}

}  // namespace

/// Does the runtime's part: it observes the engine, and keeps the deadlines of stop tokens.
struct engine::state final : detail::observer {
  state(detail::node_list nodes, const client_options& options, detail::environment& outside)
      : core{std::move(nodes), options, outside, *this}, expiries{options.clock_offset} {}

  [[nodiscard]] bool wants_events() const noexcept override { return false; }
  bool publish(event /*what*/) override { return true; }
  void on_hold_ended(detail::hold& hold) override {
    if (hold.signal) {
      detail::expiry_queue::remove(hold);
    }
  }
  void on_hold_lost(detail::hold& hold) override { fire(hold); }
  void on_closing() override { expiries.take_all(fire); }

  detail::spec_ptr spec_of(const lock_plan& lock) {
    detail::spec_ptr& known = specs[&lock];
    if (!known) {
      const std::vector<std::string_view> names(lock.names.begin(), lock.names.end());
      const auto made =
          detail::define_lock(core.nodes, lock.kind, names, lock.options, lock.permits);
      made->group = &core.metrics.group(lock.options.group);
      known = made;
    }
    return known;
  }

  detail::lock_core core;
  detail::expiry_queue expiries;
  std::map<const lock_plan*, detail::spec_ptr> specs;
};

engine::engine(detail::node_list nodes, const client_options& options, detail::environment& outside)
    : state_{std::make_unique<state>(std::move(nodes), options, outside)} {}

engine::~engine() = default;

void engine::prepare(poll_set& polls) {
  state_->core.nodes.loop.prepare(polls);
  polls.wake_by(state_->expiries.next_due());
}

void engine::dispatch(poll_set& polls) {
  state_->expiries.expire(state_->core.nodes.now(), fire);
  state_->core.nodes.loop.dispatch(polls);
}

std::function<void()> engine::acquire(const lock_plan& lock, clock::duration patience,
                                      completion done) {
  const detail::cancel_handle handle =
      detail::start_acquire(state_->core,
                            {.spec = state_->spec_of(lock),
                             .timeout = detail::to_timeout(patience),
                             .by = detail::owner_kind::async_lease},
                            passing_to<hold_ptr>(std::move(done)));
  return [handle] { detail::cancel(handle); };
}

void engine::release(const hold_ptr& hold, completion done) {
  if (hold->spec->wait_for_release) {
    detail::start_release(state_->core, hold, passing_to<release_result>(std::move(done)));
  } else {
    detail::start_release(state_->core, hold);
    done({});
  }
}

void engine::fence(const hold_ptr& hold, completion done) {
  detail::start_fence(state_->core, hold, passing_to<std::uint64_t>(std::move(done)));
}

void engine::extend(const hold_ptr& hold, std::chrono::milliseconds ttl, completion done) {
  detail::start_extend(state_->core, hold, ttl, passing_to<bool>(std::move(done)));
}

void engine::downgrade(const hold_ptr& hold, const lock_plan& reader, completion done) {
  detail::downgrade_op::start(state_->core, hold, state_->spec_of(reader),
                              detail::owner_kind::async_lease,
                              passing_to<hold_ptr>(std::move(done)));
}

void engine::detach(const hold_ptr& hold, completion done) {
  detail::start_detach(state_->core, hold, passing_to<std::string>(std::move(done)));
}

void engine::adopt(const lock_plan& lock, const std::string& token, completion done) {
  detail::start_adopt(state_->core, state_->spec_of(lock), token, detail::owner_kind::async_lease,
                      passing_to<hold_ptr>(std::move(done)));
}

void engine::run_guarded(const hold_ptr& hold, bool commits, std::vector<command> commands,
                         std::vector<command> own, completion done) {
  (commits ? detail::start_commit : detail::start_execute)(
      state_->core, hold,
      detail::checked_batch(state_->core.nodes, *hold->spec, std::move(commands), std::move(own)),
      [then = std::move(done)](detail::outcome<std::vector<reply>> got) {
        then({.error = got.error, .yes = !got.error, .replies = std::move(got.value)});
      });
}

void engine::claim(const lock_plan& lock, const detail::claim_arguments& arguments,
                   completion done) {
  detail::start_claim(
      state_->core, state_->spec_of(lock), arguments,
      [then = std::move(done)](detail::outcome<detail::claim_reply> got) {
        then({.error = got.error, .hold = got.value.hold, .replies = std::move(got.value.record)});
      });
}

void engine::force_unlock(const std::string& name, completion done) {
  detail::start_force_unlock(state_->core, name, passing_to<bool>(std::move(done)));
}

std::string engine::token(const hold_ptr& hold) const {
  return state_->core.nodes.store().token(*hold);
}

clock::duration engine::remaining(const hold_ptr& hold) const {
  // Not `validity::remaining`, since the checker's look must change nothing.
  return std::max(hold->validity.end() - state_->core.nodes.now(), clock::duration{});
}

void engine::listen(const hold_ptr& hold, std::function<void()> on_stop) {
  auto signal = std::make_unique<stop_signal>();
  signal->on_stop = std::move(on_stop);
  hold->signal = std::move(signal);
  if (hold->held()) {
    state_->expiries.add(hold);
  } else {
    fire(*hold);
  }
}

std::string engine::leftovers() const {
  const detail::lock_core& core = state_->core;
  std::string text;
  text += core.renewer.any() ? " holds" : "";
  text += !core.running.empty() ? " operations" : "";
  text += !core.guarded_calls.empty() ? " guarded calls" : "";
  text += !core.releaser.idle() ? " releases" : "";
  text += !core.nodes.open_requests.empty() ? " requests" : "";
  text += core.nodes.loop.next_timer() != detail::never ? " timers" : "";
  text += state_->expiries.next_due() != detail::never ? " stop tokens" : "";
  return text;
}

detail::tick_record next_attempt(const detail::tick_schedule& schedule,
                                 const detail::tick_record& last, std::int64_t now_us) {
  return schedule.next_attempt(last, now_us);
}

std::string describe(const command& words) {
  static const auto scripts = names_of_scripts();
  const bool is_script = words[0].starts_with("EVAL");
  std::string text = words[0];
  if (is_script) {
    text = scripts.at(words[0] == "EVAL" ? detail::sha1_hex(words[1]) : words[1]);
    text += ".lua";
  }
  for (std::size_t at = is_script ? 3 : 1; at < words.size(); ++at) {
    // The lock's own key says what its companions are.
    if (!is_script || words[at].find(detail::companion_mark) >= words[at].find(' ')) {
      text += " '" + words[at].substr(0, words[at].find("PUBLISH ")) + "'";
    }
  }
  return is_script ? text + " (" + words[2] + " keys)" : text;
}

}  // namespace redlatch::sim
