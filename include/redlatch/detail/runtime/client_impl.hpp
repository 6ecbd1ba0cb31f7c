#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/check_op.hpp>
#include <redlatch/detail/lock/close_op.hpp>
#include <redlatch/detail/lock/scan_op.hpp>
#include <redlatch/detail/runtime/client_jobs.hpp>

namespace redlatch::detail {

/// The `client_interface` on real threads. Each call is a thin layer on a `start_x` function of
/// lock/. This last part has the calls of `basic_client`.
class client_impl final : public client_jobs {
 public:
  using client_jobs::client_jobs;

  /// Throws `errc::invalid_argument` for a bad option.
  static std::shared_ptr<client_impl> make(node_list nodes, client_options options,
                                           std::shared_ptr<environment> outside) {
    check(options);
    return {new client_impl{std::move(nodes), std::move(options), std::move(outside)},
            [](client_impl* made) { destroy_client(made, made->runtime); }};
  }

  [[nodiscard]] statistics stats() override {
    runtime.refuse_child();
    return runtime.driver.locked([this] { return core_.metrics.snapshot(); });
  }

  operation<lock_info> inspect(std::string_view name) override {
    return make_operation<lock_info>(
        context(),
        [this, name = bounded_copy(name)](const task_context&, completion<lock_info> done) {
          start_inspect(core_, name, std::move(done));
        });
  }

  operation<std::vector<lock_info>> list(std::string_view prefix) override {
    return make_operation<lock_list>(context(), scanner(prefix, scan_op::target::held));
  }

  operation<bool> force_unlock(std::string_view name) override {
    return make_operation<bool>(
        context(), [this, name = bounded_copy(name)](const task_context&, completion<bool> done) {
          start_force_unlock(core_, name, std::move(done));
        });
  }

  operation<std::vector<std::string>> sweep(std::string_view prefix, sweep_mode mode) override {
    const auto wanted =
        mode == sweep_mode::report ? scan_op::target::stuck : scan_op::target::stuck_and_remove;
    return make_operation<std::vector<std::string>, lock_list>(
        context(), scanner(prefix, wanted), [](const client_ptr&, lock_list&& locks) {
          std::vector<std::string> names;
          names.reserve(locks.size());
          for (lock_info& each : locks) {
            names.push_back(std::move(each.name));
          }
          return names;
        });
  }

  operation<std::vector<finding>> check_deployment() override {
    return make_operation<std::vector<finding>>(
        context(), [this](const task_context&, completion<std::vector<finding>> done) {
          check_op::start(core_, std::move(done));
        });
  }

  operation<void> close(clock::duration grace) override {
    return make_operation<void>(context(),
                                [this, grace](const task_context&, completion<nothing> done) {
                                  close_op::start(core_, grace, std::move(done));
                                });
  }

 private:
  using lock_list = std::vector<lock_info>;

  std::function<cancel_handle(const task_context&, completion<lock_list>)> scanner(
      std::string_view prefix, scan_op::target wanted) {
    return [this, prefix = bounded_copy(prefix), wanted](const task_context&,
                                                         completion<lock_list> done) {
      return scan_op::start(core_, prefix, wanted, std::move(done));
    };
  }
};

}  // namespace redlatch::detail
