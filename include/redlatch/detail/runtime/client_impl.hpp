#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/lock/admin_ops.hpp>
#include <redlatch/detail/lock/lease_ops.hpp>
#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/lock/lock_spec.hpp>
#include <redlatch/detail/lock/multi_acquire_op.hpp>
#include <redlatch/detail/runtime/livelock.hpp>

namespace redlatch::detail {

/// The door to the engine. In a forked child it is shut: the parent's threads are gone, its mutexes
/// may be stuck and its sockets are shared, so nothing behind it may be touched.
class engine final : public service {
 public:
  static std::shared_ptr<service> make(node_list nodes, client_options options,
                                       reactor::clock_source time = &clock::now) {
    check(options);
    return {new engine{std::move(nodes), std::move(options), time}, [](const engine* made) {
              if (!made->forked()) {
                delete made;
              }
            }};
  }

  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;

  ~engine() override {
    core().loop.stop();
    auto held = core().loop.lock();
    parts_.book.close();
    parts_.cleanup.flush();
    core().loop.drain(held, core().now() + std::min(core().options.io_timeout, closing_time));
  }

  spec_ptr define(const kind& of, std::span<const std::string_view> names,
                  const lock_options& options, std::int64_t permits) override {
    refuse_child();
    auto spec = define_lock(core(), of, names, options, permits);
    spec->group = &parts_.watch.ungrouped();
    if (!options.group.empty()) {
      const auto held = core().loop.lock();
      spec->group = &parts_.watch.group(options.group);
    }
    return spec;
  }

  void forget(const lock_spec& spec) noexcept override {
    // A recursive hold may outlive the object that it was taken through.
    while (!(spec.of->reentrant && spec.of->exclusive) && unlock(spec, true)) {
    }
  }

  [[nodiscard]] std::string_view name(const lock_spec& spec) const noexcept override {
    return parts_.core.name_of(spec.key);
  }

  [[nodiscard]] bool covers(const lock_spec& a, const lock_spec& b) const override {
    if (!a.of->exclusive || !same_store(*a.of, *b.of)) {
      return false;
    }
    if (same_lock(a, b)) {
      return true;
    }
    for (const std::string& key : a.keys()) {
      if (std::ranges::binary_search(b.keys(), key)) {
        parts_.core.raise(key, {errc::would_deadlock, "two locks of one guard share this name"});
      }
    }
    return false;
  }

  [[nodiscard]] std::string_view address() const noexcept override { return parts_.core.address; }

  hold_ptr acquire(const spec_ptr& spec, clock::duration patience, const std::stop_token& stop,
                   keeper by) override {
    refuse_child();
    by = keeper_for(*spec->of, by);
    const auto thread = thread_identity::current();
    const auto asked = core().now();
    outcome result;
    const auto record = [&](outcome ended) {
      result = std::move(ended);
      if (result.won) {
        parts_.book.begin(result.won, asked, by, thread);
      } else {
        monitor::count(*spec, counter_for(result, patience, stop));
      }
    };
    const auto wanted = [&] {
      result.won = parts_.book.reenter(*spec, by, thread);
      if (result.won) {
        return false;
      }
      if (patience > clock::duration::zero()) {
        parts_.book.forbid_deadlock(*spec, patience == forever && !stop.stop_possible(), thread);
      }
      monitor::count(*spec, &counters::attempts);
      if (stop.stop_requested()) {
        record({});
        return false;
      }
      return true;
    };
    if (!spec->all_keys) {
      parts_.acquire(spec, patience, stop, wanted, record);
    } else if (parts_.locked(wanted)) {
      outcome gathered = gathering{parts_, spec, patience, stop}.run();
      parts_.locked([&] { record(std::move(gathered)); });
    }
    return unwrap(*spec, std::move(result));
  }

  hold_ptr adopt(const spec_ptr& spec, std::string_view token) override {
    refuse_child();
    const auto asked = core().now();
    outcome result = leases_.adopt(spec, token);
    parts_.locked([&] {
      monitor::count(*spec, &counters::attempts);
      if (result.won) {
        parts_.book.begin(result.won, asked, keeper::lease, {});
      } else {
        monitor::count(*spec, counter_for(result, {}, {}));
      }
    });
    return unwrap(*spec, std::move(result));
  }

  hold_ptr downgrade(const hold_ptr& from, const spec_ptr& reader) override {
    refuse_child();
    return leases_.downgrade(from, reader);
  }

  bool lock(const spec_ptr& spec, clock::duration patience) override {
    if (patience == forever) {
      const auto noise = static_cast<std::uint64_t>(core().now().time_since_epoch().count());
      std::this_thread::sleep_for(own_breaker().before_lock(spec.get(), noise * 7919));
    }
    if (!acquire(spec, patience, {}, keeper::thread)) {
      own_breaker().try_failed(spec.get());
      return false;
    }
    own_breaker().locked();
    return true;
  }

  void unlock(const lock_spec& spec) noexcept override {
    own_breaker().unlocked();
    unlock(spec, false);
  }

  [[nodiscard]] bool held_by_this_thread(const lock_spec& spec) noexcept override {
    if (forked()) {
      return false;
    }
    const auto held = core().loop.lock();
    return parts_.book.held_by(spec, thread_identity::current());
  }

  [[nodiscard]] bool is_of(const hold& of, const lock_spec& spec) const noexcept override {
    return same_lock(*of.spec, spec);
  }

  [[nodiscard]] clock::duration remaining(hold& of) noexcept override {
    return forked() ? clock::duration::zero() : of.term.remaining(core().now());
  }

  [[nodiscard]] std::stop_token stop_token(const hold_ptr& of) override {
    return forked() ? lease{}.stop_token() : leases_.stop_token(of);
  }

  [[nodiscard]] std::string token(const hold& of) override { return core().make.token(of); }

  std::uint64_t fence(const hold_ptr& of) override {
    refuse_child();
    return leases_.fence(of);
  }

  bool verify(const hold_ptr& of) override {
    refuse_child();
    return leases_.confirm(of, {});
  }

  bool extend(const hold_ptr& of, clock::duration ttl) override {
    refuse_child();
    const auto whole = std::chrono::duration_cast<std::chrono::milliseconds>(ttl);
    check_duration("ttl", whole, min_ttl);
    return leases_.confirm(of, whole);
  }

  release_result release(const hold_ptr& of) noexcept override {
    if (forked()) {
      return release_result::lost;
    }
    return leases_.settle([&] {
      parts_.book.take_lease(*of);
      return of;
    });
  }

  void roll_back(const hold_ptr& of) noexcept override { leases_.roll_back(of); }

  std::string detach(const hold_ptr& of) override {
    refuse_child();
    return leases_.detach(of);
  }

  [[nodiscard]] statistics stats() override {
    refuse_child();
    const auto held = core().loop.lock();
    return parts_.watch.snapshot();
  }

  lock_info inspect(std::string_view name) override { return operator_calls().inspect(name); }

  std::vector<lock_info> list(std::string_view prefix) override {
    return operator_calls().list(prefix);
  }

  bool force_unlock(std::string_view name) override { return operator_calls().force_unlock(name); }

  std::vector<std::string> sweep(std::string_view prefix, sweep_mode mode) override {
    return operator_calls().sweep(prefix, mode);
  }

 private:
  // The longest that the last handle's destructor waits for releases.
  static constexpr std::chrono::milliseconds closing_time{500};

  engine(node_list nodes, client_options options, reactor::clock_source time)
      : parts_{std::move(nodes), std::move(options), time} {
    core().loop.start([this](std::size_t node, const notice& news) {
      if (news.type == notice_type::connected || news.type == notice_type::disconnected) {
        parts_.watch.link_changed(news);
      } else {
        parts_.waiting.hear(node, news);
      }
    });
  }

  context& core() noexcept { return parts_.core; }

  [[nodiscard]] bool forked() const noexcept { return ::getpid() != process_; }

  void refuse_child() const {
    if (forked()) {
      throw error{errc::forked, "redlatch: the client for " + parts_.core.address +
                                    " was made before fork; make a new one in the child"};
    }
  }

  static livelock_breaker& own_breaker() noexcept {
    thread_local livelock_breaker own;
    return own;
  }

  inspector& operator_calls() {
    refuse_child();
    return inspector_;
  }

  // A recursive lock's leases must count as their thread's, and permits never do.
  static keeper keeper_for(const kind& of, keeper asked) noexcept {
    if (of.seated) {
      return keeper::lease;
    }
    return asked == keeper::lease && of.reentrant && of.exclusive ? keeper::scope : asked;
  }

  static std::uint64_t counters::* counter_for(const outcome& missed, clock::duration patience,
                                               const std::stop_token& stop) noexcept {
    if (missed.trouble) {
      return &counters::errors;
    }
    if (stop.stop_requested()) {
      return &counters::cancelled;
    }
    return patience > clock::duration::zero() ? &counters::timeouts : &counters::busy;
  }

  hold_ptr unwrap(const lock_spec& spec, outcome result) {
    if (result.trouble) {
      core().raise(spec.key, *result.trouble);
    }
    return std::move(result.won);
  }

  // Returns whether this thread had a `lock()` to undo.
  bool unlock(const lock_spec& spec, bool destroyed) noexcept {
    if (forked()) {
      return false;
    }
    const auto thread = thread_identity::current();
    bool found = false;
    leases_.settle([&] {
      hold_ptr of = parts_.book.take_lock(spec, thread, destroyed);
      found = of != nullptr;
      if (destroyed == found) {
        parts_.watch.misuse(spec, destroyed ? "the lock object was destroyed while locked"
                                            : "unlock by a thread that does not hold it");
      }
      return of;
    });
    return found;
  }

  pid_t process_ = ::getpid();
  parts parts_;
  lease_calls leases_{parts_};
  inspector inspector_{parts_};
};

}  // namespace redlatch::detail
