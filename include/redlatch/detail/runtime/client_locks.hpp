#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/acquire_call.hpp>
#include <redlatch/detail/lock/adopt_op.hpp>
#include <redlatch/detail/lock/define_lock.hpp>
#include <redlatch/detail/lock/downgrade_op.hpp>
#include <redlatch/detail/runtime/core_task.hpp>
#include <redlatch/detail/runtime/destroy_client.hpp>
#include <redlatch/detail/runtime/guard_locks.hpp>
#include <redlatch/detail/runtime/livelock.hpp>
#include <redlatch/detail/runtime/thread_owner.hpp>

namespace redlatch::detail {

/// The first part of `client_impl`: the calls of lock objects.
class client_locks : public client_interface, public std::enable_shared_from_this<client_locks> {
 public:
  client_locks(node_list nodes, client_options options, std::shared_ptr<environment> outside)
      : runtime{std::move(nodes), std::move(options), std::move(outside)} {}

  spec_ptr define(kind which, std::span<const std::string_view> names, const lock_options& options,
                  std::int64_t permits) override {
    runtime.refuse_child();
    auto spec = define_lock(core_.nodes, which, names, options, permits);
    spec->group = options.group.empty()
                      ? &core_.metrics.ungrouped()
                      : runtime.driver.locked([&] { return &core_.metrics.group(options.group); });
    return spec;
  }

  void on_lock_object_destroyed(const lock_spec& spec) noexcept override {
    // A recursive hold may outlive the object that it was taken through.
    const bool may_outlive = spec.reentrant && spec.traits().exclusive;
    while (spec.ever_locked && !may_outlive && unlock_and_wait(spec, true)) {
    }
  }

  [[nodiscard]] std::string_view name(const lock_spec& spec) const noexcept override {
    return core_.nodes.name_of(spec.key);
  }

  [[nodiscard]] std::string_view address() const noexcept override { return core_.nodes.address; }

  [[nodiscard]] clock::time_point now() const noexcept override { return runtime.outside->now(); }

  [[nodiscard]] bool covers(const lock_spec& a, const lock_spec& b) const override {
    if (!a.traits().exclusive || !same_storage(a, b)) {
      return false;
    }
    if (same_lock(a, b)) {
      return true;
    }
    for (const std::string& key : a.keys()) {
      if (std::ranges::binary_search(b.keys(), key)) {
        core_.nodes.raise(key, {errc::would_deadlock, "two locks of one guard share this name"});
      }
    }
    return false;
  }

  hold_ptr acquire(const spec_ptr& spec, clock::duration timeout, const std::stop_token& stop,
                   owner_kind by) override {
    return acquire_and_wait<hold_ptr>(spec, timeout, stop, by);
  }

  operation<lease> async_acquire(const spec_ptr& spec) override {
    return make_operation<lease, hold_ptr>(context(), async_starter{spec, forever}, to_lease{});
  }

  operation<std::optional<lease>> async_try_acquire(const spec_ptr& spec, clock::duration timeout,
                                                    std::stop_token stop) override {
    return make_operation<std::optional<lease>, hold_ptr>(
        context(std::move(stop)), async_starter{spec, timeout}, to_optional_lease{});
  }

  operation<std::optional<lease>> adopt(const spec_ptr& spec, std::string_view token,
                                        owner_kind by) override {
    return make_operation<std::optional<lease>, hold_ptr>(
        context(),
        [this, spec, token = bounded_copy(token), by](const task_context&,
                                                      completion<hold_ptr> done) {
          start_adopt(core_, spec, token, by, std::move(done));
        },
        to_optional_lease{});
  }

  operation<lease> downgrade(lease& writing, const lock_spec& writer, const spec_ptr& reader,
                             owner_kind by) override {
    if (access::client_of(writing).get() != this ||
        !same_lock(*access::handle_of(writing)->spec, writer)) {
      return failed_operation<lease>(
          errc::invalid_argument,
          "redlatch: downgrade needs a write lease of the same lock and client");
    }
    return make_operation<lease, hold_ptr>(
        take_over(writing),
        [this, reader, by](const task_context& task, completion<hold_ptr> done) {
          downgrade_op::start(core_, task.subject, reader, by, std::move(done));
        },
        to_lease{});
  }

  bool lock(const spec_ptr& spec, clock::duration timeout) override {
    // A needless store would take the cache line from the driver.
    if (!spec->ever_locked.load(std::memory_order_relaxed)) {
      spec->ever_locked.store(true, std::memory_order_relaxed);
    }
    if (timeout == forever && own_breaker().must_pause(spec.get())) {
      std::this_thread::sleep_for(own_breaker().next_pause(random()));
    }
    if (!acquire_and_wait<bool>(spec, timeout, {}, owner_kind::thread)) {
      own_breaker().try_failed(spec.get());
      return false;
    }
    own_breaker().locked();
    return true;
  }

  void unlock(client_ptr self, const spec_ptr& spec) noexcept override {
    own_breaker().unlocked();
    if (spec->wait_for_release) {
      unlock_and_wait(*spec, false);
    } else if (!runtime.forked()) {
      order_before_release();
      owner caller = this_thread_owner();
      caller.postpone_end();
      runtime.post_release([this, spec, who = std::move(caller)](completion<release_result> done) {
        start_unlock(core_, *spec, who, false, std::move(done), not_awaited);
        who.end();
      });
    }
    drop_without_blocking(self);
  }

  [[nodiscard]] bool held_by_this_thread(const lock_spec& spec) noexcept override {
    return !runtime.forked() &&
           runtime.driver.locked([&] { return core_.holds.held_by(spec, this_thread_owner()); });
  }

  std::vector<lease> acquire_all(std::span<const lock_handle* const> locks, clock::duration timeout,
                                 const std::stop_token& stop) override {
    return guard_locks{locks, stop}.take(timeout);
  }

  std::shared_ptr<void> relay_losses(const std::vector<lease>& leases,
                                     const std::stop_source& target) override {
    return detail::relay_losses(leases, target);
  }

  std::uint64_t random() override {
    runtime.refuse_child();
    return runtime.driver.locked([this] { return core_.nodes.random(); });
  }

  client_runtime runtime;

 protected:
  /// For an operation of this client.
  task_context context(std::stop_token stop = {}, hold_ptr subject = nullptr) {
    return {shared_from_this(), &runtime, std::move(stop), std::move(subject)};
  }

  /// For an operation that ends a lease. It empties that.
  task_context take_over(lease& given) {
    return {.client = std::exchange(access::client_of(given), nullptr),
            .runtime = &runtime,
            .subject = std::exchange(access::handle_of(given), nullptr),
            .owns_lease = true};
  }

  /// An operation owns its arguments, but one that is past every limit need not be kept whole.
  static std::string bounded_copy(std::string_view text) {
    return std::string{text.substr(0, 64 * max_name_size)};
  }

  lock_core& core_ = runtime.core;

 private:
  static livelock_breaker& own_breaker() noexcept {
    thread_local livelock_breaker own;
    return own;
  }

  struct to_optional_lease {
    std::optional<lease> operator()(const client_ptr& client, hold_ptr&& hold) const {
      order_after_acquire();
      return hold ? std::optional{access::make<lease>(client, std::move(hold))} : std::nullopt;
    }
  };

  struct to_lease {
    lease operator()(const client_ptr& client, hold_ptr&& hold) const {
      if (!hold) {
        throw error{errc::cancelled, "redlatch: the wait for a lock on " +
                                         std::string{client->address()} + " was cancelled"};
      }
      order_after_acquire();
      return access::make<lease>(client, std::move(hold));
    }
  };

  struct async_starter {
    spec_ptr spec;
    clock::duration timeout;

    cancel_handle operator()(const task_context& task, completion<hold_ptr> done) {
      return start_acquire(task.runtime->core, {std::move(spec), timeout, owner_kind::async_lease},
                           std::move(done), task.stop.stop_requested());
    }
  };

  // `Result` is the hold, or only whether there is one.
  template <class Result>
  Result acquire_and_wait(const spec_ptr& spec, clock::duration timeout,
                          const std::stop_token& stop, owner_kind by) {
    owner who = this_thread_owner();
    auto result = runtime.wait<hold_ptr, Result>(
        [&, timeout, by](completion<hold_ptr> done) {
          return start_acquire(core_, {spec, timeout, by, stop.stop_possible(), std::move(who)},
                               std::move(done), stop.stop_requested());
        },
        stop);
    order_after_acquire();
    return result;
  }

  // Returns whether this thread had a `lock()` to undo.
  // NOLINTNEXTLINE(bugprone-exception-escape): a release never ends in an error
  bool unlock_and_wait(const lock_spec& spec, bool destroyed) noexcept {
    if (runtime.forked()) {
      return false;
    }
    order_before_release();
    const owner who = this_thread_owner();
    bool had_lock = false;
    runtime.wait_for_release([&](completion<release_result> done) {
      hold_ptr hold = start_unlock(core_, spec, who, destroyed, std::move(done));
      had_lock = hold != nullptr;
      return hold;
    });
    return had_lock;
  }
};

}  // namespace redlatch::detail
