#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/store/mutex.hpp>

namespace redlatch::detail {

/// The blocking calls on a hold that has been won. They are documented on `lease`.
class lease_calls {
 public:
  explicit lease_calls(parts& engine) : engine_{engine}, core_{engine.core} {}

  std::stop_token stop_token(const hold_ptr& of) {
    const auto held = core_.loop.lock();
    if (!of->alarm) {
      of->alarm = std::make_unique<loss_alarm>();
      if (of->term.stands(core_.now())) {
        engine_.alarms.watch(of);
      } else {
        of->alarm->source.request_stop();  // Nobody can have given it a callback yet.
      }
    }
    return of->alarm->source.get_token();
  }

  std::uint64_t fence(const hold_ptr& of) {
    if (!of->spec->of->exclusive || !core_.options.scripting) {
      core_.raise(of->spec->key,
                  {errc::unsupported, core_.options.scripting
                                          ? "only exclusive holds have fences"
                                          : "a fence needs scripts, but scripting is false"});
    }
    if (const std::uint64_t known = fence_of(*of); known != 0) {
      return known;
    }
    if (!ask(of, [&](auto hear) { fencing::start(core_, of, 0, hear); })) {
      core_.raise(of->spec->key, {errc::lease_lost, "the hold ended before it had a fence"});
    }
    return fence_of(*of);
  }

  /// A `ttl` of zero only asks.
  bool confirm(const hold_ptr& of, std::chrono::milliseconds ttl) {
    return ask(of, [&](auto hear) {
      core_.longest_ttl = std::max<clock::duration>(core_.longest_ttl, ttl);
      std::make_shared<confirmation>(
          core_, ttl,
          [hear, ttl](const hold_ptr& asked, const verdict& result) {
            // It may have run all the same, so the release cannot count on the key's expiring soon.
            asked->doubted |= !result.stands && ttl > asked->spec->ttl ? asked->reached : 0;
            hear(result);
          })
          ->start({of});
    });
  }

  /// `give_up` runs under the mutex, takes a keeper from a hold and returns that hold, or null. If
  /// nobody keeps it any more, it is released.
  template <class GiveUp>
  release_result settle(GiveUp give_up) {
    auto result = release_result::released;
    hold_ptr of;
    engine_.await([&](auto done) {
      const auto end = [&, done](release_result known) {
        result = known;
        of = known == release_result::lost ? of : nullptr;
        done();
      };
      of = give_up();
      if (const auto known = of ? engine_.book.settle(of, end) : result) {
        end(*known);
      }
    });
    if (of) {
      await_alarm(*of);
    }
    return result;
  }

  void roll_back(const hold_ptr& of) {
    engine_.await([&](auto done) {
      const auto end = engine_.cleanup.briefly(done);
      engine_.book.take_lease(*of);
      if (engine_.book.settle(of, end, false)) {
        end();
      }
    });
  }

  std::string detach(const hold_ptr& of) {
    const lock_spec& spec = *of->spec;
    auto held = core_.loop.lock();
    if (spec.of->rules != kinds::token_rules || spec.all_keys || of->leases + of->locks > 1) {
      core_.raise(spec.key, {errc::unsupported, "only the sole hold of one mutex can be detached"});
    }
    if (of->provisional) {
      held.unlock();
      confirm(of, spec.ttl);
      held.lock();
    }
    const auto now = core_.now();
    if (!of->term.stands(now)) {
      core_.raise(spec.key, {errc::lease_lost, "the hold ended before it was detached"});
    }
    hand_to_hand.fetch_add(1, std::memory_order_release);
    engine_.book.take_lease(*of);
    engine_.book.dog.end(*of, now);
    of->retired = true;
    return core_.make.token(*of);
  }

  outcome adopt(const spec_ptr& spec, std::string_view token) {
    if (token.empty()) {
      reject("the token to adopt is empty");
    }
    check_size("the token", token, max_name_size);
    outcome result;
    engine_.await([&](auto done) {
      const hold_ptr of = core_.new_hold(spec);
      of->adopted = std::make_unique<const std::string>(token);
      of->reached = core_.everyone();
      of->term.begin(valid_until(core_.now(), spec->ttl));
      const auto hear = [&, done](const hold_ptr& asked, const verdict& said) {
        result = {said.stands ? asked : nullptr, said.trouble};
        done();
      };
      std::make_shared<confirmation>(core_, spec->ttl, hear)->start({of});
    });
    return result;
  }

  /// Puts a hold of `reader` in the place of `from`, which ends in any case.
  hold_ptr downgrade(const hold_ptr& from, const spec_ptr& reader) {
    outcome result{.trouble =
                       failure{errc::lease_lost, "the write hold ended before the downgrade"}};
    engine_.await([&](auto done) {
      const auto now = core_.now();
      engine_.book.take_lease(*from);
      if (!engine_.book.dog.check(*from, now)) {
        engine_.book.settle(from);
        done();
        return;
      }
      hand_to_hand.fetch_add(1, std::memory_order_release);
      engine_.book.dog.end(*from, now);
      const hold_ptr to = core_.new_hold(reader);
      ballot::start(core_, {.question = core_.make.convert(*from, *to),
                            .deadline = core_.io_deadline(),
                            .subject = to,
                            .on_decision = [&, to, now, done](const ballot& votes) {
                              converted(from, to, votes, now, result);
                              done();
                            }});
    });
    if (result.trouble) {
      core_.raise(reader->key, *result.trouble);
    }
    return result.won;
  }

 private:
  std::uint64_t fence_of(const hold& of) {
    const auto held = core_.loop.lock();
    return of.fence;
  }

  // Puts a question about a hold that stands, and returns whether it still does.
  template <class Start>
  bool ask(const hold_ptr& of, Start start) {
    verdict result;
    engine_.await([&](auto done) {
      const auto hear = [&, done](const verdict& said) {
        engine_.book.dog.apply(*of, said);
        result = engine_.book.dog.check(*of, core_.now()) ? said : verdict{};
        done();
      };
      if (of->term.stands(core_.now())) {
        start(hear);
      } else {
        hear({});
      }
    });
    if (result.trouble) {
      core_.raise(of->spec->key, *result.trouble);
    }
    if (!result.stands) {
      await_alarm(*of);
    }
    return result.stands;
  }

  // A call that reports a loss leaves the stop token fired. Firing it here instead would run its
  // callbacks inside that call, under whatever mutexes the user holds.
  void await_alarm(const hold& of) {
    auto held = core_.loop.lock();
    const std::stop_token alarm = of.alarm ? of.alarm->source.get_token() : std::stop_token{};
    held.unlock();
    const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds{250};
    while (alarm.stop_possible() && !alarm.stop_requested() &&
           std::chrono::steady_clock::now() < limit) {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }

  void converted(const hold_ptr& from, const hold_ptr& to, const ballot& votes,
                 clock::time_point asked, outcome& result) {
    const attempt said = attempt::read(votes, *to, core_.now());
    if (said.won) {
      monitor::count(*to->spec, &counters::attempts);
      engine_.watch.report(*from->spec, event_type::released, asked - from->acquired);
      engine_.book.begin(to, asked, keeper::lease, {});
      result = {.won = to};
    } else if (votes.count().refused()) {
      engine_.book.dog.report_loss(*from, asked - from->acquired, "the server no longer had it");
    } else {
      result.trouble = said.trouble.value_or(votes.why());
    }
    // Nodes that missed the conversion still have the writer.
    if (!said.won || core_.is_quorum()) {
      engine_.cleanup.start(from, {});
    }
    if (!said.won) {
      engine_.cleanup.start(to, {});
    }
  }

  parts& engine_;
  context& core_;
};

}  // namespace redlatch::detail
