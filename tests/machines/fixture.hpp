#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/acquire_call.hpp>
#include <redlatch/detail/lock/define_lock.hpp>
#include <redlatch/detail/lock/lease_ops.hpp>

#include "machines/fake_node.hpp"

namespace redlatch::machines {

using detail::forever;
using detail::hold_ptr;
using detail::kind;
using detail::spec_ptr;

/// How long a call that gives up may take to release its token.
inline constexpr auto cleanup_time = 20ms;

/// An operation that a test has started.
template <class T>
struct pending : detail::outcome<T> {
  bool done = false;
  /// From its start to its completion.
  clock::duration took{};
  detail::cancel_handle handle;

  [[nodiscard]] std::optional<errc> code() const {
    return this->error ? std::optional{this->error->code} : std::nullopt;
  }
};

/// One client's engine, with what it has told the outside.
class engine final : public detail::environment, public detail::observer {
 public:
  engine(detail::node_list nodes, client_options options, clock::time_point& time, unsigned seed)
      : now_{time}, random_{seed}, core{std::move(nodes), std::move(options), *this, *this} {}

  [[nodiscard]] spec_ptr define(std::string_view name, const lock_options& options = {},
                                kind which = kind::mutex, std::int64_t permits = 0) const {
    return define_all({name}, options, which, permits);
  }

  [[nodiscard]] spec_ptr define_all(const std::vector<std::string_view>& names,
                                    const lock_options& options = {},
                                    kind which = kind::multi_mutex,
                                    std::int64_t permits = 0) const {
    const auto spec = detail::define_lock(core.nodes, which, names, options, permits);
    spec->group = &core.metrics.ungrouped();
    return spec;
  }

  /// Calls `begin` with a completion that fills in the result.
  template <class T, class Begin>
  pending<T>& start(Begin begin) {
    const auto result = std::make_shared<pending<T>>();
    results_.push_back(result);
    begin(detail::completion<T>{[this, &made = *result, started = now_](detail::outcome<T> ended) {
      EXPECT_FALSE(std::exchange(made.done, true)) << "it completed twice";
      static_cast<detail::outcome<T>&>(made) = std::move(ended);
      made.took = now_ - started;
    }});
    return *result;
  }

  pending<hold_ptr>& acquire(const spec_ptr& spec, clock::duration timeout = forever) {
    detail::cancel_handle handle;
    auto& result = start<hold_ptr>(
        [&](auto done) { handle = detail::start_acquire(core, {spec, timeout}, std::move(done)); });
    result.handle = handle;
    return result;
  }

  pending<release_result>& release(const hold_ptr& hold) {
    return start<release_result>(
        [&](auto done) { detail::start_release(core, hold, std::move(done)); });
  }

  std::string token(const hold_ptr& hold) { return core.nodes.store().token(*hold); }

  [[nodiscard]] clock::time_point now() const noexcept override { return now_ += clock_read_time; }

 private:
  void fill_random(std::span<std::uint8_t> bytes) override {
    std::ranges::generate(bytes, [this] { return static_cast<std::uint8_t>(random_()); });
  }

  [[nodiscard]] bool wants_events() const noexcept override { return true; }
  bool publish(event what) override {
    events.push_back(what.type);
    return true;
  }
  void on_hold_ended(detail::hold& /*hold*/) override {}
  void on_hold_lost(detail::hold& /*hold*/) override { lost_at.push_back(now_); }
  void on_closing() override { told_to_stop = true; }

  clock::time_point& now_;
  std::mt19937 random_;
  std::vector<std::shared_ptr<void>> results_;

 public:
  std::vector<event_type> events;
  std::vector<clock::time_point> lost_at;
  bool told_to_stop = false;
  /// Its loop does not run, as if its process were stopped.
  bool paused = false;
  /// Each reading of the clock moves it by this, so that a deadline can pass between two of them.
  clock::duration clock_read_time{};
  detail::lock_core core;
};

/// Servers and engines that share a virtual clock. Time passes only inside `run_for` and `finish`.
struct fixture : ::testing::Test {
  fixture() {
    for (const char* name : {"a:1", "b:1", "c:1", "d:1", "e:1"}) {
      servers.emplace_back(name, now);
    }
  }

  /// A client of the first `nodes` servers.
  engine& connect(client_options options = {}, std::size_t nodes = 1) {
    detail::node_list links;
    for (std::size_t index = 0; index < nodes; ++index) {
      links.push_back(std::make_unique<fake_node>(servers.at(index)));
    }
    options.owner = "test";
    return engines.emplace_back(std::move(links), std::move(options), now,
                                static_cast<unsigned>(engines.size()));
  }

  fake_server& redis() { return servers.front(); }

  /// Runs the engines until `done`, or for `most`.
  template <class Condition>
  void run_until(Condition done, clock::duration most) {
    const auto end = now + most;
    for (auto next = prepare_all(); !done() && next <= end; next = prepare_all()) {
      now = std::max(now, next);
      for (engine& each : engines) {
        poll_set polls;
        if (!each.paused) {
          each.core.nodes.loop.dispatch(polls);
        }
      }
    }
    now = done() ? now : end;
  }

  void run_for(clock::duration length) {
    run_until([] { return false; }, length);
  }

  template <class T>
  pending<T>& finish(pending<T>& open) {
    run_until([&] { return open.done; }, 10min);
    if (!open.done) {
      throw std::runtime_error{"the operation did not complete"};
    }
    return open;
  }

  /// Acquires a lock that must be had.
  hold_ptr take(engine& client, const spec_ptr& spec) {
    const auto& result = finish(client.acquire(spec));
    if (!result.value) {
      throw std::runtime_error{result.error ? result.error->text : "the lock was not acquired"};
    }
    return result.value;
  }

  /// How many requests the first server gets during `action`.
  template <class Action>
  std::size_t requests_during(Action action) {
    const std::size_t before = redis().requests.size();
    action();
    return redis().requests.size() - before;
  }

  [[nodiscard]] bool stands(const hold_ptr& hold) const { return hold->validity.stands(now); }

  std::int64_t queued(const std::string& key) {
    return redis().call({"ZCARD", detail::companion(key, "queue")}).integer;
  }

  clock::time_point now{500'000h};
  std::deque<fake_server> servers;
  std::deque<engine> engines;

 private:
  // Twice, since what one engine writes may be news for another that has had its turn.
  clock::time_point prepare_all() {
    auto next = detail::never;
    for (int pass = 0; pass < 2; ++pass) {
      for (engine& each : engines) {
        poll_set polls;
        if (!each.paused) {
          each.core.nodes.loop.prepare(polls);
          next = std::min(next, polls.wake_at);
        }
      }
    }
    return next;
  }
};

/// Two clients of one server, each with the mutex `job`.
struct two_clients : fixture {
  engine& alice = connect();
  engine& bob = connect();
  spec_ptr alices = alice.define("job");
  spec_ptr bobs = bob.define("job");
};

}  // namespace redlatch::machines
