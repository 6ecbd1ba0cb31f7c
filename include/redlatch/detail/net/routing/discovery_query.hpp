#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>

namespace redlatch::detail::net {

/// Puts one question to servers in turn, on links of its own, until an answer is accepted. A silent
/// server keeps its chance but delays the next only briefly, so neither a frozen server nor a slow
/// network defeats it.
class discovery_query {
 public:
  discovery_query(connection_settings& settings, command question)
      : settings_{&settings}, question_{std::move(question)} {}

  [[nodiscard]] bool running() const noexcept { return !servers_.empty(); }

  /// Why no answer was accepted. A fault that needs mending outranks a server that is down.
  [[nodiscard]] const failure& last_failure() const noexcept { return last_failure_; }

  void start(std::vector<endpoint> servers) {
    stop();
    servers_ = std::move(servers);
    last_failure_ = {};
    // The others are kept, so that a lookup that hangs is not started a second time.
    probes_.remove_if([this](const probe& each) {
      bool listed = false;
      for (const endpoint& server : servers_) {
        listed = listed || server == each.requests.link().server();
      }
      return !listed;
    });
  }

  void stop() {
    for (probe& each : probes_) {
      each.requests.drop({}, done_);
      each.requests.take_queued();
      each.requests.link().close();
    }
    done_.clear();
    servers_.clear();
    asked_ = 0;
    open_ = 0;
    next_at_ = {};
  }

  void prepare(poll_set& polls) {
    if (!running()) {
      return;
    }
    polls.busy = true;
    for (probe& each : probes_) {
      each.requests.prepare(polls, true);
    }
    if (asked_ < servers_.size()) {
      polls.wake_by(next_at_);
    }
  }

  /// Calls `judge(server, reply)` for each answer, until it returns no failure. Returns whether the
  /// survey has just ended without that.
  template <class Judge>
  bool advance(const poll_set& polls, Judge judge) {
    if (!running()) {
      return false;
    }
    if (asked_ < servers_.size() && polls.now >= next_at_) {
      ask(servers_[asked_++], polls.now);
    }
    for (probe& each : probes_) {
      each.requests.advance(polls, true, done_);
      if (done_.empty()) {
        continue;
      }
      done_.clear();
      const endpoint& server = each.requests.link().server();
      const reply& answer = each.batch.replies.front();
      if (!answer.answered()) {
        note({answer.cause, answer.text});
      } else if (const maybe_failure found =
                     answer.type == reply_type::error ? refusal(answer) : judge(server, answer)) {
        note({found->code, server.name() + ": " + found->text});
      } else {
        stop();
        return false;
      }
    }
    if (open_ != 0 || asked_ < servers_.size()) {
      return false;
    }
    stop();
    return true;
  }

 private:
  static constexpr std::chrono::milliseconds head_start{200};

  struct probe {
    probe(connection_settings& settings, const endpoint& server) : requests{settings, server} {}

    request batch;
    pipeline requests;
  };

  void ask(const endpoint& server, clock::time_point now) {
    auto found = probes_.begin();
    while (found != probes_.end() && found->requests.link().server() != server) {
      ++found;
    }
    probe& chosen = found != probes_.end() ? *found : probes_.emplace_back(*settings_, server);
    if (chosen.requests.idle()) {
      chosen.batch.commands = {question_};
      chosen.batch.deadline = now + settings_->connect_timeout + settings_->io_timeout;
      chosen.requests.submit({&chosen.batch});
      ++open_;
      next_at_ = now + head_start;
    }
  }

  [[nodiscard]] maybe_failure refusal(const reply& answer) const {
    const std::string text =
        "refused " + question_[0] + " " + question_[1] + ": " + printable(answer.text);
    if (is_error(answer, error_kind::denied)) {
      return failure{errc::permission, text};
    }
    return has_code(answer.text, "ERR")
               ? failure{errc::invalid_argument, text + "; for a single server use redis://"}
               : failure{errc::unavailable, text};
  }

  void note(const failure& cause) {
    --open_;
    next_at_ = {};
    if (last_failure_.code != errc::unavailable) {
      return;
    }
    if (last_failure_.text.empty() || cause.code != errc::unavailable) {
      last_failure_ = cause;
    } else if (last_failure_.text.size() < 300) {
      last_failure_.text += "; " + cause.text;
    }
  }

  connection_settings* settings_;
  command question_;
  std::vector<endpoint> servers_;
  std::list<probe> probes_;
  std::vector<job> done_;
  std::size_t asked_ = 0;
  std::size_t open_ = 0;
  clock::time_point next_at_;
  failure last_failure_;
};

}  // namespace redlatch::detail::net
