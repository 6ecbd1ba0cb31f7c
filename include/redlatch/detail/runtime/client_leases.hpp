#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <utility>

#include <redlatch/detail/runtime/client_locks.hpp>

namespace redlatch::detail {

/// The second part of `client_impl`: the calls of leases.
class client_leases : public client_locks {
 public:
  using client_locks::client_locks;

  [[nodiscard]] clock::duration remaining(hold& hold) noexcept override {
    return runtime.forked() ? clock::duration::zero() : hold.validity.remaining(now());
  }

  [[nodiscard]] std::stop_token stop_token(const hold_ptr& hold) override {
    return runtime.forked()
               ? lease{}.stop_token()
               : runtime.driver.locked([&] { return runtime.watcher.stop_token(hold); });
  }

  [[nodiscard]] std::string token(const hold& hold) override {
    return core_.nodes.store().token(hold);
  }

  operation<std::uint64_t> fence(const hold_ptr& hold) override {
    return make_operation<std::uint64_t>(
        context({}, hold), [this](const task_context& task, completion<std::uint64_t> done) {
          start_fence(core_, task.subject, std::move(done));
        });
  }

  operation<bool> extend(const hold_ptr& hold, std::optional<clock::duration> ttl) override {
    return make_operation<bool>(context({}, hold), [this, ttl](const task_context& task,
                                                               completion<bool> done) {
      const auto whole =
          std::chrono::duration_cast<std::chrono::milliseconds>(ttl.value_or(clock::duration{}));
      if (ttl) {
        check_duration("ttl", whole, min_ttl);
      }
      start_extend(core_, task.subject, whole, std::move(done));
    });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a release never ends in an error
  release_result release(hold_ptr hold) noexcept override {
    if (runtime.forked()) {
      return release_result::lost;
    }
    order_before_release();
    const owner who = this_thread_owner();
    return runtime.wait_for_release([&](completion<release_result> done) {
      core_.holds.report_if_moved(*hold, who);
      start_release(core_, hold, std::move(done));
      return std::move(hold);
    });
  }

  operation<release_result> async_release(lease& given) override {
    return make_operation<release_result>(
        take_over(given), [this, who = this_thread_owner()](const task_context& task,
                                                            completion<release_result> done) {
          core_.holds.report_if_moved(*task.subject, who);
          start_release(core_, task.subject, std::move(done));
        });
  }

  void drop(client_ptr self, hold_ptr hold) noexcept override {
    if (hold->wait_for_release) {
      release(std::move(hold));
    } else if (!runtime.forked()) {
      order_before_release();
      runtime.post_release([this, dropped = std::move(hold),
                            who = this_thread_owner()](completion<release_result> done) {
        core_.holds.report_if_moved(*dropped, who);
        start_release(core_, dropped, std::move(done), not_awaited);
      });
      drop_without_blocking(self);
    }
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a release never ends in an error
  void roll_back(const hold_ptr& hold) noexcept override {
    runtime.wait<nothing>(
        [&](completion<nothing> done) { start_roll_back(core_, hold, std::move(done)); });
  }

  std::string detach(const hold_ptr& hold) override {
    order_before_release();
    return runtime.wait<std::string>(
        [&](completion<std::string> done) { start_detach(core_, hold, std::move(done)); });
  }

  operation<std::string> async_detach(lease& given) override {
    return make_operation<std::string>(
        take_over(given), [this](const task_context& task, completion<std::string> done) {
          start_detach(
              core_, task.subject,
              [this, hold = task.subject, then = std::move(done)](outcome<std::string> result) {
                if (result.error) {
                  start_release(core_, hold);
                }
                then(std::move(result));
              });
        });
  }
};

}  // namespace redlatch::detail
