#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <redlatch/detail/api/asio_handlers.hpp>
#include <redlatch/detail/api/task.hpp>

namespace redlatch::detail::inline REDLATCH_ASIO_FLAVOUR {

/// An executor that tells its context: that of an I/O object, or a strand.
template <class Executor>
concept has_context =
    !std::is_same_v<Executor, asio::system_executor> && (requires(const Executor& executor) {
      executor.context();
    } || asio::can_query<const Executor&, asio::execution::context_t>::value);

template <has_context Executor>
asio::execution_context& context_of(const Executor& executor) {
  if constexpr (requires { executor.context(); }) {
    return executor.context();
  } else {
    return asio::query(executor, asio::execution::context);
  }
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): they are emptied only after the last use
/// Passes an operation's result to an Asio handler. If the handler's executor has a context, the
/// I/O thread posts to it. Any other executor may run the handler at once, so it gets it from a
/// thread that may run the user's code.
template <class T, class Handler>
class asio_receiver final : public receiver<T>,
                            public waiting_handler,
                            public std::enable_shared_from_this<asio_receiver<T, Handler>> {
 public:
  asio_receiver(Handler handler, std::weak_ptr<task_base> work)
      : task_{std::move(work)},
        work_{std::in_place, asio::get_associated_executor(handler, asio::system_executor{})},
        handler_{std::move(handler)} {}

  static std::shared_ptr<asio_receiver> make(Handler handler, std::weak_ptr<task_base> work) {
    auto made = std::make_shared<asio_receiver>(std::move(handler), std::move(work));
    if constexpr (has_context<executor>) {
      made->only_posts = true;
      made->waiting_in_ =
          asio::use_service<asio_service>(context_of(made->work_->get_executor())).handlers;
      if (!made->waiting_in_->add(made)) {
        made->abandon();
      }
    }
    return made;
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): documented to terminate
  void complete(std::exception_ptr error, stored<T> value) noexcept override {
    const auto take_call = [&] {
      return call{asio::get_associated_allocator(*handler_),
                  {this, end_of_call{this->shared_from_this()}},
                  std::move(error),
                  std::move(value)};
    };
    if constexpr (has_context<executor>) {
      waiting_in_->hand_over(*this, [&] {
        const executor target = work_->get_executor();
        asio::post(target, take_call());
      });
    } else {
      // If this copy did not count as work, `run()` could return and the context end before it.
      const auto target =
          asio::prefer(work_->get_executor(), asio::execution::outstanding_work_t::tracked);
      asio::dispatch(target, take_call());
    }
  }

  void abandon() noexcept override {
    if (const auto work = task_.lock()) {
      work->cancel();
    }
    forget_handler();
  }

 private:
  using executor = asio::associated_executor_t<Handler, asio::system_executor>;

  // This object may end on any thread and after the context. So whatever belongs to the context
  // goes when the call has run, or else when the context ends.
  struct end_of_call {
    std::shared_ptr<asio_receiver> kept;
    bool has_run = false;

    // NOLINTNEXTLINE(bugprone-exception-escape): with no memory, nobody is left to tell
    void operator()(asio_receiver* ended) const noexcept {
      if (has_run || !ended->waiting_in_ || !ended->waiting_in_->take_back(kept)) {
        ended->forget_handler();
      }
    }
  };

  struct call {
    using allocator_type = asio::associated_allocator_t<Handler>;
    [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator; }

    void operator()() {
      of.get_deleter().has_run = true;
      const auto self = std::move(of);
      Handler handler = std::move(*self->handler_);
      if constexpr (std::is_void_v<T>) {
        std::move(handler)(std::move(error));
      } else {
        std::move(handler)(std::move(error), std::move(value));
      }
    }

    allocator_type allocator;
    std::unique_ptr<asio_receiver, end_of_call> of;
    std::exception_ptr error;
    stored<T> value;
  };

  void forget_handler() noexcept {
    handler_.reset();
    work_.reset();
  }

  std::weak_ptr<task_base> task_;
  std::shared_ptr<waiting_handlers> waiting_in_;
  std::optional<asio::executor_work_guard<executor>> work_;
  std::optional<Handler> handler_;
};
// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace redlatch::detail::inline REDLATCH_ASIO_FLAVOUR
