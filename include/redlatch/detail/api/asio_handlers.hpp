#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include <redlatch/detail/api/asio_library.hpp>
#include <redlatch/detail/util/indexed_set.hpp>

namespace redlatch::detail {

/// An Asio handler whose operation has not completed yet.
class waiting_handler : public indexed {
 public:
  /// Cancels the operation, and destroys the handler without a call.
  virtual void abandon() noexcept = 0;
};

/// The handlers that wait for one execution context. Nothing may be posted to a context that has
/// been destroyed, so its end and each completion agree here on who gets the handler.
class waiting_handlers {
 public:
  /// False if the context is ending.
  bool add(std::shared_ptr<waiting_handler> handler) {
    const std::scoped_lock guard{mutex_};
    if (!ended_) {
      waiting_.add(std::move(handler));
    }
    return !ended_;
  }

  /// Removes a handler and calls `post`, during which the context cannot end. Does nothing if it
  /// has ended. The caller keeps the handler alive.
  template <class Post>
  // NOLINTNEXTLINE(bugprone-exception-escape): a post that fails is documented to terminate
  void hand_over(const waiting_handler& handler, Post post) noexcept {
    std::unique_lock lock{mutex_};
    if (ended_) {
      return;
    }
    waiting_.remove(handler);
    ++posting_;
    // An executor that has shut down drops the call at once, which leads to `take_back`.
    lock.unlock();
    post();
    lock.lock();
    if (--posting_ == 0 && ended_) {
      posted_.notify_one();
    }
  }

  /// Keeps a handler whose executor has dropped its call, for `abandon_all`. That can happen on the
  /// I/O thread, which must not run the handler's destructor. False if it is too late.
  bool take_back(std::shared_ptr<waiting_handler> handler) {
    const std::scoped_lock guard{mutex_};
    const bool in_time = !ended_ || posting_ > 0;
    if (in_time) {
      waiting_.add(std::move(handler));
    }
    return in_time;
  }

  void abandon_all() noexcept {
    std::unique_lock lock{mutex_};
    ended_ = true;
    posted_.wait(lock, [this] { return posting_ == 0; });
    const auto left = std::exchange(waiting_, {});
    lock.unlock();
    for (const auto& each : left) {
      each->abandon();
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  indexed_set<std::shared_ptr<waiting_handler>> waiting_;
  std::size_t posting_ = 0;
  bool ended_ = false;
};

inline namespace REDLATCH_ASIO_FLAVOUR {

/// Tells the `waiting_handlers` of an execution context when that ends.
class asio_service final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;  // NOLINT(cert-err58-cpp): Asio's convention

  explicit asio_service(asio::execution_context& owner) : service{owner} {}
  asio_service(const asio_service&) = delete;
  asio_service& operator=(const asio_service&) = delete;

  // A service that is made while its context shuts down gets no `shutdown`.
  ~asio_service() override { handlers->abandon_all(); }

  /// Operations share it, since they may outlive the context.
  std::shared_ptr<waiting_handlers> handlers = std::make_shared<waiting_handlers>();

 private:
  void shutdown() override { handlers->abandon_all(); }
};

}  // namespace REDLATCH_ASIO_FLAVOUR
}  // namespace redlatch::detail
