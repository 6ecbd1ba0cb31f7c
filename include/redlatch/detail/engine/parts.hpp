#pragma once

#include <utility>

#include <redlatch/detail/engine/acquisition.hpp>
#include <redlatch/detail/engine/ledger.hpp>

namespace redlatch::detail {

/// An engine's parts, put together, and the bridge from blocking calls to their state machines.
struct parts {
  parts(node_list nodes, client_options options, reactor::clock_source time)
      : alarms{std::exchange(options.on_event, nullptr), time},
        core{std::move(nodes), std::move(options), time} {}

  /// Calls `start` under the mutex, and blocks until it or something that it started calls the
  /// function that it is given. Only then may the caller's variables go out of scope. If `stop`
  /// fires meanwhile, `on_stop` runs under the mutex. `held` is that mutex, and is released.
  template <class Start, class OnStop>
  void await(reactor::lock_type held, Start start, const std::stop_token& stop, OnStop on_stop) {
    caller me;
    start([this, &me] { core.loop.finish(me); });
    if (!stop.stop_possible()) {
      core.loop.wait(held, me);
      return;
    }
    // The callback takes the mutex, and may run inside its own constructor.
    core.loop.leave(held);
    const std::stop_callback cancel{stop, [&] {
                                      auto guard = core.loop.lock();
                                      on_stop();
                                      core.loop.leave(guard);
                                    }};
    held.lock();
    core.loop.wait(held, me);
  }

  template <class Start>
  void await(Start start) {
    await(core.loop.lock(), start, {}, [] {});
  }

  /// Runs an acquisition to its end. `on_end` gets the outcome under the mutex.
  template <class Listener>
  void acquire(reactor::lock_type held, const spec_ptr& spec, clock::duration patience,
               const std::stop_token& stop, Listener on_end) {
    std::shared_ptr<acquisition> run;
    const auto start = [&](auto done) {
      run = std::make_shared<acquisition>(core, waiting, cleanup, spec, patience,
                                          [&on_end, done](outcome result) {
                                            on_end(std::move(result));
                                            done();
                                          });
      run->start();
    };
    await(std::move(held), start, stop, [&] { run->cancel(); });
  }

  notifier alarms;
  context core;
  monitor watch{core, alarms};
  rooms waiting{core};
  releases cleanup{core};
  ledger book{core, alarms, watch, waiting, cleanup};
};

}  // namespace redlatch::detail
