#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <utility>

#include <redlatch/detail/os/thread.hpp>
#include <redlatch/detail/os/wakeup_fd.hpp>

namespace redlatch::detail {

/// Runs a function that may block on a thread of its own, so that a poll loop can wait for it.
/// The destructor fires the function's stop token and waits for it, unless `detach` was called.
template <class Result>
class background_call {
 public:
  /// `function` must not throw. Throws `std::system_error` at the limit of threads or descriptors.
  template <class Function>
  background_call(const char* thread_name, Function function)
      : thread_{start_thread(thread_name,
                             [shared = shared_, run = std::move(function)](const auto& stop) {
                               shared->result = run(stop);
                               shared->done.store(true, std::memory_order_release);
                               shared->wakeup.signal();
                             })} {}

  background_call(const background_call&) = delete;
  background_call& operator=(const background_call&) = delete;

  ~background_call() {
    // If the function drops the last owner of this object, a join would wait for itself.
    if (thread_.get_id() == std::this_thread::get_id()) {
      detach();
    }
  }

  void detach() { thread_.detach(); }

  /// Readable once the function has returned.
  [[nodiscard]] int descriptor() const noexcept { return shared_->wakeup.descriptor(); }
  [[nodiscard]] bool done() const noexcept { return shared_->done.load(std::memory_order_acquire); }
  /// Only once it is done.
  [[nodiscard]] Result take() { return std::move(shared_->result); }

 private:
  struct shared_state {
    wakeup_fd wakeup;
    Result result{};
    std::atomic<bool> done{false};
  };

  std::shared_ptr<shared_state> shared_ = std::make_shared<shared_state>();
  std::jthread thread_;
};

}  // namespace redlatch::detail
