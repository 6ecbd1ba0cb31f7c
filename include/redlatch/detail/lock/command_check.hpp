#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/check_requests.hpp>
#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/lock/server_findings.hpp>

namespace redlatch::detail {

/// The part of `check` that tries, on made-up keys of one node, what locks do: writes, `WAIT`,
/// scripts, keys in several slots, and messages.
class command_check {
 public:
  command_check(lock_core& core, check_requests& requests, std::size_t node)
      : core_{core}, requests_{requests}, options_{core.nodes.options} {
    const std::string id = to_text(core.nodes.random<uuid>());
    // With two servers behind a proxy, all of 20 keys land on one in two of a million checks.
    for (int index = 0; index < (core.nodes.cluster ? 1 : 20); ++index) {
      keys_.push_back(
          concatenate({options_.key_prefix, std::to_string(index), companion_mark, "check:", id}));
    }
    where_ = {node, core.nodes.store().slot(keys_.front())};
    channel_ = companion(keys_.front(), "channel");
  }

  /// `on_first_reply` gets the result of the first request, which connects.
  void start(check_requests::handler on_first_reply) {
    ask({set(keys_.front())}, [this, first = std::move(on_first_reply)](const result& got) {
      server_ = got.server;
      first(got);
      if (succeeded(got.replies.front())) {
        check_wait();
        options_.scripting ? check_scripts() : check_transactions();
      } else if (got.replies.front().answered()) {
        report(severity::error, "a lock's key cannot be written: ", got.replies.front());
      }
    });
  }

 private:
  using result = check_requests::result;

  static command set(const std::string& key) { return {"SET", key, "check", "PX", "10000"}; }

  [[nodiscard]] command script(std::string task, std::size_t key_count = 1) const {
    command words{"EVAL", script_source(script_name::check, {}), std::to_string(key_count)};
    words.insert(words.end(), keys_.begin(),
                 keys_.begin() + static_cast<std::ptrdiff_t>(key_count));
    words.insert(words.end(), {std::move(task), channel_});
    return words;
  }

  void ask(std::vector<command> commands, check_requests::handler on_result) {
    requests_.ask(where_, std::move(commands), std::move(on_result));
  }

  // A request that got no answer shows nothing about the command.
  void report(severity level, const std::string& what, const reply& answer,
              const std::string& remedy = {}) {
    requests_.report(answer.answered() ? level : severity::unknown, server_,
                     what + cause_of(answer).text + remedy);
  }

  void check_wait() {
    if (options_.min_replicas == 0) {
      return;
    }
    ask({{"WAIT", "0", "1"}}, [this](const result& got) {
      if (!succeeded(got.replies.front())) {
        report(severity::error, "min_replicas needs WAIT: ", got.replies.front(),
               "; allow +wait, or set min_replicas=0");
      }
    });
  }

  void check_transactions() {
    const std::string& key = keys_.front();
    ask({{"WATCH", key}, {"UNWATCH"}, {"DEL", key}, {"MULTI"}, {"EXEC"}},
        [this](const result& got) {
          if (const auto bad = std::ranges::find_if_not(got.replies, succeeded);
              bad != got.replies.end()) {
            report(severity::error, "scripting=false needs transactions: ", *bad,
                   "; allow them, or allow scripts");
          }
        });
  }

  void check_scripts() {
    const command unknown_script{"EVALSHA", std::string(40, '0'), "1", keys_.front()};
    ask({script("commands"), unknown_script}, [this](const result& got) {
      const reply& ran = got.replies.front();
      if (!succeeded(ran) || !has_code(got.replies.back().text, "NOSCRIPT")) {
        report(severity::error, "scripts do not run: ", succeeded(ran) ? got.replies.back() : ran);
        return;
      }
      std::string refused;
      for (const reply& each : ran.elements) {
        refused += " +" + lower_case(printable(each.text));
      }
      if (!refused.empty()) {
        requests_.report(severity::error, server_,
                         "scripts may not use every command that locks need; allow" + refused);
      }
      check_sharding();
      check_messages();
    });
  }

  void check_sharding() {
    if (keys_.size() == 1) {
      return;
    }
    std::vector<command> commands;
    commands.reserve((2 * keys_.size()) + 1);
    for (const std::string& key : keys_) {
      commands.push_back(set(key));
    }
    commands.push_back(script("count", keys_.size()));
    for (const std::string& key : keys_) {
      commands.push_back({"DEL", key});
    }
    ask(std::move(commands), [this](const result& got) {
      const reply& count = got.replies[keys_.size()];
      const std::string effect =
          ", so multi_mutex takes its names one by one, and guarded commands work only on keys "
          "with their lock's hash tag; use one hash tag for both, as in key_prefix={locks}";
      if (has_code(count.text, "CROSSSLOT")) {
        requests_.report(severity::warning, server_, "the database is sharded" + effect);
      } else if (!succeeded(count)) {
        report(severity::unknown, "cannot tell whether the database is sharded: ", count);
      } else if (count.integer < std::ssize(keys_)) {
        requests_.report(severity::warning, server_,
                         "a proxy spreads keys over several servers" + effect +
                             ", and never let the proxy eject a server");
      }
    });
  }

  void check_messages() {
    requests_.begin_step();
    core_.channel_listeners[channel_] = [this](const notice& news) { on_notice(news); };
    core_.nodes.loop.nodes()[where_.node]->subscribe(channel_, where_.slot);
    core_.nodes.loop.mark_dirty();
    end_messages_at(core_.nodes.io_deadline(), "no message arrived in time");
  }

  void on_notice(const notice& news) {
    if (news.type == notice_type::message || news.type == notice_type::unsubscribed) {
      end_messages_at({}, news.type == notice_type::message ? "" : news.text);
      return;
    }
    ask({script(news.type == notice_type::ssubscribed ? "SPUBLISH" : "PUBLISH")},
        [this](const result& got) {
          if (!succeeded(got.replies.front()) && limit_.due() != never) {
            end_messages_at({}, cause_of(got.replies.front()).text);
          }
        });
  }

  // Always by the timer, so that the listener is not removed while it runs.
  void end_messages_at(clock::time_point time, std::string problem) {
    core_.nodes.loop.set(limit_, time, [this, problem = std::move(problem)] {
      core_.channel_listeners.erase(channel_);
      core_.nodes.loop.nodes()[where_.node]->unsubscribe(channel_);
      core_.nodes.loop.mark_dirty();
      if (!problem.empty()) {
        requests_.report(severity::warning, server_,
                         "channels do not work, so waiters poll and hand-over is slower: " +
                             problem + "; allow the channels &" + printable(options_.key_prefix) +
                             "* and the commands to subscribe and publish");
      }
      requests_.end_step();
    });
  }

  lock_core& core_;
  check_requests& requests_;
  const client_options& options_;
  check_requests::target where_;
  std::vector<std::string> keys_;
  std::string channel_;
  std::string server_;
  timer limit_;
};

}  // namespace redlatch::detail
