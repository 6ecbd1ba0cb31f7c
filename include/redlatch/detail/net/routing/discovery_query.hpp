#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>
#include <redlatch/detail/net/resolver.hpp>

namespace redlatch::detail::net {

/// Puts one question to servers, on links of its own. Each address of a host name counts as a
/// server. A silent server keeps its chance but delays the next only briefly, so neither a frozen
/// server nor a slow network defeats it. One that cannot be reached is tried again meanwhile.
class discovery_query {
 public:
  struct answer {
    endpoint source;
    /// One for each command. The last is no error.
    std::vector<reply> replies;
  };

  /// The next server is asked `head_start` after the one before, or as soon as that has failed.
  discovery_query(connection_settings& settings, clock::duration head_start)
      : settings_{&settings}, head_start_{head_start} {}

  [[nodiscard]] bool running() const noexcept { return !question_.empty(); }

  /// How many servers have neither answered nor failed.
  [[nodiscard]] std::size_t pending() const {
    const auto resolving = std::ranges::count_if(lookups_, &lookup::active);
    const auto asking = std::ranges::count(probes_, false, &probe::has_failed);
    return unasked_.size() + static_cast<std::size_t>(resolving + asking);
  }

  /// Every server that has been asked since `start`, each with one address.
  [[nodiscard]] const std::vector<endpoint>& asked() const noexcept { return asked_; }

  /// Why no answer was accepted. Any other error is reported before `unavailable`.
  [[nodiscard]] const failure& last_failure() const noexcept { return last_failure_; }

  void start(const std::vector<endpoint>& servers, std::vector<command> question) {
    stop();
    unasked_.assign(servers.begin(), servers.end());
    question_ = std::move(question);
    asked_.clear();
    last_failure_ = {};
    // The others are kept, so that a lookup that hangs is not started a second time.
    lookups_.remove_if([&servers](const lookup& each) {
      return std::ranges::find(servers, each.server) == servers.end();
    });
  }

  void stop() {
    probes_.clear();
    unasked_.clear();
    question_.clear();
    next_at_ = {};
    for (lookup& each : lookups_) {
      each.active = false;
    }
  }

  void prepare(poll_set& polls) {
    if (!running()) {
      return;
    }
    polls.busy = true;
    for (const lookup& each : lookups_) {
      if (each.active) {
        each.names.watch(polls);
        polls.wake_by(each.deadline);
      }
    }
    for (probe& each : probes_) {
      each.requests.prepare(polls, true);
    }
    if (!unasked_.empty()) {
      polls.wake_by(next_at_);
    }
  }

  /// Returns the answers that have arrived. The caller ends the query with `stop`.
  std::vector<answer> advance(const poll_set& polls) {
    std::vector<answer> answers;
    if (!running()) {
      return answers;
    }
    for (lookup& each : lookups_) {
      resolve(each, polls.now);
    }
    while (!unasked_.empty() && polls.now >= next_at_) {
      ask_next(polls.now);
    }
    probes_.remove_if([&](probe& each) {
      std::vector<job> done;
      each.requests.advance(polls, true, done);
      return !done.empty() && !read(each, polls.now, answers);
    });
    return answers;
  }

  /// Records why a server's answer is of no use.
  void reject(const endpoint& source, const failure& cause) {
    note({cause.code, source.name() + ": " + cause.text});
  }

 private:
  struct lookup {
    endpoint server;
    resolver names{};
    clock::time_point deadline{};
    bool active = false;
  };

  struct probe {
    probe(connection_settings& settings, const endpoint& server) : requests{settings, server} {}

    request batch;
    pipeline requests;
    bool has_failed = false;
  };

  void ask_next(clock::time_point now) {
    const endpoint server = std::move(unasked_.front());
    unasked_.pop_front();
    next_at_ = now + head_start_;
    if (server.address.empty()) {
      const auto found = std::ranges::find(lookups_, server, &lookup::server);
      lookup& chosen = found != lookups_.end() ? *found : lookups_.emplace_back(lookup{server});
      chosen.active = true;
      chosen.deadline = now + settings_->connect_timeout;
      resolve(chosen, now);
    } else if (std::ranges::find(asked_, server.address, &endpoint::address) == asked_.end()) {
      asked_.push_back(server);
      probe& added = probes_.emplace_back(*settings_, server);
      added.batch.commands = question_;
      added.batch.deadline = now + settings_->connect_timeout + settings_->io_timeout;
      added.requests.submit({&added.batch});
    } else {
      next_at_ = {};
    }
  }

  void resolve(lookup& host, clock::time_point now) {
    if (!host.active) {
      return;
    }
    std::vector<raw_address> found;
    maybe_failure failed = host.names.resolve(host.server, found);
    if (!failed && found.empty() && now >= host.deadline) {
      failed = {errc::unavailable, "timed out resolving the host name"};
    }
    if (failed) {
      reject(host.server, *failed);
    }
    host.active = !failed && found.empty();
    for (; !found.empty(); found.pop_back()) {
      unasked_.push_front({host.server.host, host.server.port, found.back()});
      next_at_ = {};
    }
  }

  /// Returns whether the server is being asked again.
  bool read(probe& ended, clock::time_point now, std::vector<answer>& answers) {
    const endpoint& source = ended.requests.link().server();
    const reply& last = ended.batch.replies.back();
    if (last.type == reply_type::error) {
      reject(source, refusal(last));
      return false;
    }
    if (last.answered()) {
      answers.push_back({source, std::move(ended.batch.replies)});
      return false;
    }
    if (!std::exchange(ended.has_failed, true)) {
      note({last.cause, last.text});
    }
    if (last.cause != errc::unavailable || now >= ended.batch.deadline) {
      return false;
    }
    ended.requests.submit({&ended.batch});
    return true;
  }

  [[nodiscard]] failure refusal(const reply& error) const {
    const command& words = question_.back();
    const std::string text = "refused " + words[0] + " " + words[1] + ": " + printable(error.text);
    if (is_error(error, error_kind::denied)) {
      return {errc::permission, text};
    }
    return has_code(error.text, "ERR") && !classify_error(error.text).transient()
               ? failure{errc::invalid_argument, text + "; for a single server use a redis:// URL"}
               : failure{errc::unavailable, text};
  }

  void note(const failure& cause) {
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
  clock::duration head_start_;
  /// Empty while it is not running.
  std::vector<command> question_;
  std::deque<endpoint> unasked_;
  std::vector<endpoint> asked_;
  std::list<lookup> lookups_;
  std::list<probe> probes_;
  clock::time_point next_at_;
  failure last_failure_;
};

}  // namespace redlatch::detail::net
