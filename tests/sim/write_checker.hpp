#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "sim/hold_checker.hpp"

namespace redlatch::sim {

/// A guarded write. It adds its call's number to a log, so that the checker can see each run of it.
struct write_record {
  record_ptr hold{};
  call_record call{};
  /// It stores the result of a `once`.
  bool stores_result = false;
  /// It finishes the tick that was due then.
  std::int64_t finishes_tick = 0;
  /// What its counter came to, once it has run.
  std::optional<std::int64_t> count{};
  /// Its caller has been told that it did not run.
  bool refused = false;
};

/// Checks the promises about guarded commands, `once` and `periodic`, on the servers themselves.
class write_checker {
 public:
  write_checker(world& around, servers& all) : world_{around} {
    if (world_.plan.guarded) {
      all.before_command = [this](server& where, const link& from, const command& words) {
        before(where, from, words);
      };
      all.after_command = [this](server& where) { after(where); };
    }
  }

  static bool carries_write(const command& words) { return std::ranges::any_of(words, is_id); }

  /// Returns the write's commands. The first one's reply is the count.
  std::vector<command> on_begin(write_record write) {
    const std::string id = std::string{id_mark} + std::to_string(write.call.number);
    const std::string log = data_key(write, "log");
    const std::string counter = data_key(write, "count");
    writes_.emplace(id, std::move(write));
    return {{"INCR", counter},
            {"RPUSH", log, id},
            {"LTRIM", log, "-30", "-1"},
            {"PEXPIRE", counter, "600000"},
            {"PEXPIRE", log, "600000"}};
  }

  void on_end(const call_record& call, const engine::outcome& got) {
    write_record& write = writes_.at(std::string{id_mark} + std::to_string(call.number));
    write.refused = got.error && got.error->code != errc::outcome_unknown;
    if (may_be_undone(write)) {
      return;
    }
    if (write.refused && write.count) {
      fail("wrong_outcome", write, " ran, but its caller was told: " + got.error->text);
    }
    if (!got.error && write.count != got.replies.at(0).integer) {
      fail("wrong_outcome", write, " gave a reply that no run of it had");
    }
  }

 private:
  static constexpr std::string_view id_mark = "write-";

  /// What a server had just before a command that carries a write.
  struct earlier_state {
    write_record* write;
    std::int64_t count;
    bool in_log;
    bool holds;
    bool has_result;
    std::int64_t finished_tick;
  };

  [[noreturn]] static void fail(const char* rule, const write_record& write,
                                const std::string& text) {
    throw violation{rule, write.call.lock->names, "the write of " + write.call.name() + text};
  }

  static bool is_id(const std::string& word) { return word.starts_with(id_mark); }

  /// A key in the slot of the write's lock.
  static std::string data_key(const write_record& write, const char* role) {
    const std::string& name = write.call.lock->names.front();
    return '{' + std::string{detail::hashed_part(name)} + '}' + role + ':' + name;
  }

  /// After a failover or a restart, a server may not have a run that the checker has seen.
  [[nodiscard]] bool may_be_undone(const write_record& write) const {
    return write.call.began <= world_.incidents.writes_lost;
  }

  [[nodiscard]] reply ask(server& where, const command& words) const {
    return where.data.execute(words, where.time_at(world_.now()));
  }

  [[nodiscard]] std::int64_t count_on(server& where, const write_record& write) const {
    return detail::parse_integer(ask(where, {"GET", data_key(write, "count")}).text).value_or(0);
  }

  void before(server& where, const link& from, const command& words) {
    running_.reset();
    if (words[0] == "EXEC" && from.session.queued) {
      for (const command& queued : *from.session.queued) {
        look_for_write(where, queued);
      }
    } else if (words[0].starts_with("EVAL")) {
      look_for_write(where, words);
    }
  }

  void look_for_write(server& where, const command& words) {
    const auto word = std::ranges::find_if(words, is_id);
    if (word == words.end()) {
      return;
    }
    auto& [id, write] = *writes_.find(*word);
    const std::vector<std::string>& names = write.call.lock->names;
    const auto holds = [&, &token = write.hold->token](const std::string& name) {
      return std::ranges::count(holders_on(where, name, world_.now()), token,
                                &stored_holder::token) > 0;
    };
    const std::string record = detail::companion(names.front(), "record");
    running_ = {
        &write,
        count_on(where, write),
        std::ranges::count(ask(where, {"LRANGE", data_key(write, "log"), "0", "-1"}).elements, id,
                           &reply::text) > 0,
        std::ranges::all_of(names, holds),
        ask(where, {"HEXISTS", record, "result"}).integer == 1,
        detail::parse_integer(ask(where, {"HGET", record, "finished"}).text).value_or(0)};
  }

  void after(server& where) {
    if (!running_ || count_on(where, *running_->write) == running_->count) {
      return;
    }
    write_record& write = *running_->write;
    if (!running_->holds) {
      fail("stale_write", write, " ran, though the server no longer had its hold");
    }
    if (running_->in_log || (write.count && !may_be_undone(write))) {
      fail("double_write", write, " ran twice");
    }
    if (write.refused && !may_be_undone(write)) {
      fail("wrong_outcome", write, " ran after its caller was told that it had not");
    }
    if (write.stores_result && running_->has_result) {
      fail("double_result", write, " replaced the stored result");
    }
    if (write.finishes_tick != 0 && running_->finished_tick >= write.finishes_tick) {
      fail("double_tick", write, " finished a tick that was finished already");
    }
    write.count = running_->count + 1;
  }

  world& world_;
  /// By the word that each puts in the log.
  std::map<std::string, write_record> writes_;
  std::optional<earlier_state> running_;
};

}  // namespace redlatch::sim
