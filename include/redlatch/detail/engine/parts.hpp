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
  /// function that it is given. Only then may the caller's variables go out of scope.
  template <class Start>
  void await(Start start, reactor::lock_type held = {}) {
    if (!held) {
      held = core.loop.lock();
    }
    caller me;
    start([this, &me] { core.loop.finish(me); });
    core.loop.wait(held, me);
  }

  /// Runs an acquisition to its end. `on_end` gets the outcome under the mutex.
  template <class Listener>
  void acquire(const spec_ptr& spec, clock::duration patience, const std::stop_token& stop,
               Listener on_end, reactor::lock_type held = {}) {
    if (!held) {
      held = core.loop.lock();
    }
    caller me;
    const auto end = [&](outcome result) {
      on_end(std::move(result));
      core.loop.finish(me);
    };
    const auto run =
        std::make_shared<acquisition>(core, waiting, cleanup, spec, patience, std::ref(end));
    run->start();
    if (!stop.stop_possible()) {
      core.loop.wait(held, me);
      return;
    }
    // The callback takes the mutex, and may run inside its own constructor.
    core.loop.leave(held);
    const std::stop_callback cancel{stop, [&] {
                                      auto guard = core.loop.lock();
                                      run->cancel();
                                      core.loop.leave(guard);
                                    }};
    held.lock();
    core.loop.wait(held, me);
  }

  notifier alarms;
  context core;
  monitor watch{core, alarms};
  rooms waiting{core};
  releases cleanup{core};
  ledger book{core, alarms, watch, waiting, cleanup};
};

}  // namespace redlatch::detail
