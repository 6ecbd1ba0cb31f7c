#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/claim.hpp>
#include <redlatch/detail/lock/claim_op.hpp>
#include <redlatch/detail/lock/guarded_checks.hpp>
#include <redlatch/detail/lock/guarded_op.hpp>
#include <redlatch/detail/lock/sleep_op.hpp>
#include <redlatch/detail/runtime/client_leases.hpp>

namespace redlatch::detail {

/// The third part of `client_impl`: guarded commands, and what `once` and `periodic` need.
class client_jobs : public client_leases {
 public:
  using client_leases::client_leases;

  operation<replies> execute(const hold_ptr& hold, std::vector<command> commands,
                             std::vector<command> own) override {
    try {
      auto batch = checked_batch(core_.nodes, *hold->spec, std::move(commands), std::move(own));
      return make_operation<replies>(
          context({}, hold),
          [this, batch = std::move(batch)](const task_context& task, completion<replies> done) {
            start_execute(core_, task.subject, batch, std::move(done));
          });
    } catch (const error&) {
      return refusal(std::current_exception());
    }
  }

  operation<replies> commit(lease& given, std::vector<command> commands, std::vector<command> own,
                            std::shared_ptr<std::atomic<bool>> succeeded) override {
    try {
      // If the commands are refused, the lease must keep its hold, so they are checked first.
      auto batch = checked_batch(core_.nodes, *access::handle_of(given)->spec, std::move(commands),
                                 std::move(own));
      return make_operation<replies>(
          take_over(given),
          [this, batch = std::move(batch), flag = std::move(succeeded), who = this_thread_owner()](
              const task_context& task, completion<replies> done) {
            core_.holds.report_if_moved(*task.subject, who);
            start_commit(core_, task.subject, batch,
                         [flag, then = std::move(done)](outcome<replies> result) {
                           if (flag && !result.error) {
                             *flag = true;
                           }
                           then(std::move(result));
                         });
          });
    } catch (const error&) {
      return refusal(std::current_exception());
    }
  }

  operation<replies> refusal(std::exception_ptr why) override {
    return make_operation<replies, nothing>(
        context(), [](const task_context&, completion<nothing>&& done) { done({}); },
        [thrown = std::move(why)](const client_ptr&, nothing) mutable -> replies {
          // As in `awaiter`, a share that stayed here would make ThreadSanitizer report a race.
          std::rethrow_exception(std::exchange(thrown, nullptr));
        });
  }

  void check_job(const lock_spec& spec, std::string_view what,
                 std::chrono::milliseconds time) const override {
    check_one_server(core_.nodes, spec);
    check_duration(what, time, std::chrono::milliseconds{1});
    if (spec.min_hold.count() > 0) {
      reject("once and periodic keep a record in place of min_hold; leave that at 0");
    }
  }

  [[nodiscard]] clock::duration outage_timeout(const lock_spec& spec,
                                               clock::duration wait) const noexcept override {
    return spec.outlasts_outages_in(wait) ? forever
                                          : to_timeout(core_.nodes.options.outage_timeout);
  }

  [[nodiscard]] std::string record_key(const lock_spec& spec) const override {
    return detail::record_key(spec);
  }

  operation<first_look> try_claim(const spec_ptr& spec, claim_arguments arguments,
                                  std::stop_token stop) override {
    return make_operation<first_look, claim_reply>(
        context(std::move(stop)),
        [this, spec, given = std::move(arguments)](const task_context& task,
                                                   completion<claim_reply> done) {
          if (task.stop.stop_requested()) {
            done({});  // Or it would count an attempt.
            return cancel_handle{};
          }
          return start_claim(core_, spec, given, std::move(done));
        },
        [](const client_ptr& client, claim_reply&& found) {
          order_after_acquire();
          return first_look{
              found.hold ? access::make<lease>(client, std::move(found.hold)) : lease{},
              std::move(found.record)};
        });
  }

  operation<bool> forget_record(const spec_ptr& spec) override {
    return make_operation<bool>(context(),
                                [this, spec](const task_context&, completion<bool> done) {
                                  start_forget(core_, spec, std::move(done));
                                });
  }

  operation<void> sleep_until(clock::time_point time, std::stop_token stop) override {
    return make_operation<void>(context(std::move(stop)),
                                [this, time](const task_context&, completion<nothing> done) {
                                  return sleep_op::start(core_, time, std::move(done));
                                });
  }

  [[nodiscard]] error job_error(const lock_spec& spec, errc code,
                                std::string_view text) const override {
    return {code, core_.nodes.about_lock(spec.key, {code, std::string{text}}).text};
  }

  void report_error(const lock_spec& spec, std::string_view text) override {
    runtime.refuse_child();
    runtime.driver.locked([&] {
      metrics::count(spec, &counters::attempts);
      core_.metrics.failed(spec, {},
                           core_.nodes.about_lock(spec.key, {errc::server, printable(text, 500)}));
    });
  }
};

}  // namespace redlatch::detail
