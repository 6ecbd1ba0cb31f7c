#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>

#include <redlatch/detail/lock/acquire_op.hpp>
#include <redlatch/detail/lock/hold_registry.hpp>

namespace redlatch::detail {

/// An engine's parts, put together, and the bridge from blocking calls to their state machines.
struct parts {
  parts(node_list nodes, client_options options, reactor::clock_source time)
      : alarms{std::exchange(options.on_event, nullptr), time},
        core{std::move(nodes), std::move(options), time} {}

  /// Runs a function under the mutex, on this thread.
  template <class Function>
  auto locked(Function function) {
    struct section {
      reactor& loop;
      mutable reactor::lock_type held;
      ~section() { loop.leave(held); }
    };
    const section entered{core.loop, core.loop.lock()};
    return function();
  }

  /// Has `start` run under the mutex, perhaps on another thread, and blocks until it or something
  /// that it started calls the function that it is given. Only then may the caller's variables go
  /// out of scope. It may throw only before it has started anything.
  template <class Start>
  void await(Start start) {
    caller me;
    std::exception_ptr thrown;
    const auto done = [this, &me] { core.loop.finish(me); };
    const auto guarded = [&] {
      try {
        start(done);
      } catch (...) {
        thrown = std::current_exception();
        done();
      }
    };
    me.start = std::ref(guarded);
    core.loop.perform(me);
    if (thrown) {
      std::rethrow_exception(thrown);
    }
  }

  /// The same, but if `stop` fires, `on_stop` runs under the mutex. That may be before `start`, and
  /// then it runs after it too.
  template <class Start, class OnStop>
  void await(Start start, const std::stop_token& stop, OnStop on_stop) {
    const std::stop_callback cancel{stop, [&] { locked(on_stop); }};
    await([&](auto done) {
      start(done);
      if (stop.stop_requested()) {
        on_stop();
      }
    });
  }

  /// Runs an acquisition to its end, unless `wanted` says no. That and `on_end`, which gets the
  /// outcome, run under the mutex.
  template <class Check, class Listener>
  void acquire(const spec_ptr& spec, clock::duration patience, const std::stop_token& stop,
               Check wanted, Listener on_end) {
    // Let go of on the core where it ends. Whatever ends it holds it too.
    std::shared_ptr<acquisition> running;
    const auto start = [&](auto done) {
      if (!wanted()) {
        done();
        return;
      }
      running = std::make_shared<acquisition>(core, waiting, cleanup, spec, patience,
                                              [&, done](outcome result) {
                                                on_end(std::move(result));
                                                running.reset();
                                                done();
                                              });
      running->start();
    };
    await(start, stop, [&] {
      if (const auto kept = running) {  // NOLINT(performance-unnecessary-copy-*): it resets that
        kept->cancel();
      }
    });
  }

  notifier alarms;
  context core;
  monitor watch{core, alarms};
  rooms waiting{core};
  releases cleanup{core};
  ledger book{core, alarms, watch, waiting, cleanup};
};

}  // namespace redlatch::detail
