#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/os/process.hpp>
#include <redlatch/detail/runtime/exit_delay.hpp>
#include <redlatch/detail/runtime/expiry_watcher.hpp>
#include <redlatch/detail/runtime/io_driver.hpp>

namespace redlatch::detail {

/// A `lock_core` with the threads that drive it, and the bridge from blocking calls to its
/// `start_x` functions. In a forked child none of it may be touched: the parent's threads are gone,
/// its mutexes may be stuck and its sockets are shared.
class client_runtime {
 public:
  /// The options must have been checked.
  client_runtime(node_list nodes, client_options options, std::shared_ptr<environment> given)
      : outside{std::move(given)},
        watcher{options, *outside},
        core{std::move(nodes), with_owner(std::move(options)), *outside, watcher} {
    driver.start();
  }

  client_runtime(const client_runtime&) = delete;
  client_runtime& operator=(const client_runtime&) = delete;

  ~client_runtime() {
    send_last_releases();
    driver.drain(std::min(core.nodes.options.io_timeout, closing_time));
  }

  /// The first half of the destructor, which waits for no server.
  void send_last_releases() noexcept {
    driver.stop();
    driver.locked([this] {
      core.holds.release_all();
      core.releaser.flush();
    });
  }

  [[nodiscard]] bool forked() const noexcept { return process_id() != process_; }

  void refuse_child() const {
    if (forked()) {
      throw error{errc::forked, "redlatch: the client for " + core.nodes.address +
                                    " was made before fork; make a new one in the child"};
    }
  }

  /// Runs an operation to its end, and returns its value or throws its error. `start` gets the
  /// completion and may return a `cancel_handle`. It runs under the mutex, perhaps on another
  /// thread. If the operation finds that `*subject` is lost, that hold's stop token has fired on
  /// return. If `Result` differs from `Value`, the value is converted under the mutex.
  template <class Value, class Result = Value, class Start>
  Result wait(Start start, const std::stop_token& stop = {}, const hold_ptr* subject = nullptr) {
    refuse_child();
    waiting<Result> call;
    call.subject = subject;
    // If a forked child stops its copy of the token, the callback runs there too. This thread does
    // not exist there and its stack may be in other use, so the callback is on the heap.
    const auto on_stop = stop.stop_possible() ? std::make_unique<std::stop_callback<canceller>>(
                                                    stop, canceller{this, &call.handle})
                                              : nullptr;
    driver.perform(call, [&]() noexcept {
      try {
        call.handle = call_start(start, completion<Value>{[this, &call](outcome<Value> result) {
                                   call.result.value = static_cast<Result>(std::move(result.value));
                                   call.result.error = std::move(result.error);
                                   driver.finish(call);
                                 }});
        if (!on_stop) {
          call.handle.reset();  // Or the caller's thread would free the operation.
        } else if (stop.stop_requested()) {
          cancel(call.handle);
        }
      } catch (...) {
        call.thrown = std::current_exception();
        driver.finish(call);
      }
    });
    return conclude(call);
  }

  /// Runs a release to its end. `start` returns the hold, or null if there is none. If that turns
  /// out to be lost, its stop token has fired on return.
  template <class Start>
  release_result wait_for_release(Start start) {
    // Without a stop token the hold is not kept here, so that the driver frees it.
    hold_ptr with_token;
    return wait<release_result>(
        [&](completion<release_result> done) {
          if (hold_ptr released = start(std::move(done)); released && released->signal) {
            with_token = std::move(released);
          }
        },
        {}, &with_token);
  }

  /// Has a release begun soon, and returns at once. `start` runs under the mutex. A normal exit
  /// waits until the completion that `start` gets has been called.
  template <class Start>
  void post_release(Start start) {
    struct posted final : queued_call {
      posted(Start given, exit_delay kept) : start{std::move(given)}, delay{std::move(kept)} {}
      void start_locked() noexcept override {
        const std::unique_ptr<posted> self{this};
        start([kept = std::move(delay)](const outcome<release_result>&) {});
      }
      Start start;
      exit_delay delay;
    };
    driver.post(*std::make_unique<posted>(std::move(start), delay_exit()).release());
  }

  /// A normal exit waits a moment for the result to be destroyed.
  [[nodiscard]] exit_delay delay_exit() const noexcept { return exit_delay{process_}; }

  std::shared_ptr<environment> outside;
  expiry_watcher watcher;
  lock_core core;
  io_driver driver{core.nodes, watcher};

 private:
  template <class Value>
  struct waiting : blocked_call {
    outcome<Value> result;
    std::exception_ptr thrown;
    cancel_handle handle;
    const hold_ptr* subject = nullptr;
  };

  struct canceller {
    client_runtime* runtime;
    const cancel_handle* handle;

    void operator()() const noexcept {
      if (!runtime->forked()) {
        runtime->driver.locked([this] { cancel(*handle); });
      }
    }
  };

  static client_options with_owner(client_options options) {
    if (options.owner.empty()) {
      options.owner = host_name() + ':' + std::to_string(process_id());
    }
    return options;
  }

  template <class Value>
  Value conclude(waiting<Value>& call) {
    if (call.thrown) {
      std::rethrow_exception(call.thrown);
    }
    if (call.subject != nullptr && *call.subject && reports_loss(call.result)) {
      await_stop_token(**call.subject);
    }
    if (call.result.error) {
      throw error{call.result.error->code, call.result.error->text};
    }
    return std::move(call.result.value);
  }

  template <class Value>
  static bool reports_loss(const outcome<Value>& result) noexcept {
    if constexpr (std::is_same_v<Value, release_result>) {
      return result.value == release_result::lost;
    } else if constexpr (std::is_same_v<Value, bool>) {
      return !result.value;
    } else {
      return result.error.has_value();
    }
  }

  // If the token were fired here instead, its callbacks would run inside the user's call, under
  // whatever mutexes the user holds.
  void await_stop_token(const hold& hold) {
    const std::stop_token token = driver.locked([&] { return watcher.token_if_firing(hold); });
    const auto limit = clock::now() + std::chrono::milliseconds{250};
    while (token.stop_possible() && !token.stop_requested() && clock::now() < limit) {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }

  std::int64_t process_ = process_id();
};

}  // namespace redlatch::detail
