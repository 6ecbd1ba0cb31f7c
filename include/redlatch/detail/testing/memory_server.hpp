#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/testing/command_table.hpp>
#include <redlatch/detail/testing/lua_runner.hpp>

namespace redlatch::detail::testing {

/// What a server remembers of one connection.
struct session {
  /// The commands since `MULTI`, while a transaction is open.
  std::optional<std::vector<command>> queued{};
  /// One of them was refused, so `EXEC` runs none.
  bool aborted = false;
  std::vector<std::string> watched{};
  std::shared_ptr<bool> watched_key_changed{};
};

/// A Redis server as a value: it has no thread, socket or clock, and a copy is a snapshot. It
/// answers as Redis 7.0 does. Copies share one Lua state, so they must not run at the same time.
class memory_server {
 public:
  keyspace keys;
  /// What has been published. The owner delivers and clears it.
  std::vector<published_message> messages;
  /// Sees each command of a script before it runs. An error text that it returns is the reply.
  std::function<std::optional<std::string>(word_span)> check_script_command;

  /// `INFO` reports `run_id`, and the time since `started`.
  memory_server(std::string run_id, server_time started,
                std::shared_ptr<lua_runner> lua = std::make_shared<lua_runner>())
      : run_id_{std::move(run_id)}, started_{started}, lua_{std::move(lua)} {}

  /// Runs one command of a connection. Time stands still at `now` while it runs.
  reply execute(session& connection, word_span words, server_time now) {
    if (words.empty()) {
      return error_reply(unknown_command({}));
    }
    const server_command* const own = find_server_command(words[0]);
    const command_spec* const spec = own == nullptr ? find_command(words[0]) : nullptr;
    command_call call{words, keys, messages, now};
    bool accepted = false;
    try {
      if (own == nullptr && spec == nullptr) {
        refuse(unknown_command(words[0]));
      }
      if (!fits_arity(own != nullptr ? own->arity : spec->arity, words.size())) {
        call.refuse_arity();
      }
      accepted = true;
      if (connection.queued && (own == nullptr || own->can_be_queued)) {
        connection.queued->emplace_back(words.begin(), words.end());
        return string_reply("QUEUED");
      }
      return own != nullptr ? own->run(*this, connection, call) : spec->run(call);
    } catch (const command_error& refusal) {
      connection.aborted = connection.aborted || (connection.queued && !accepted);
      return error_reply(refusal.text);
    }
  }

  /// The same, on a connection of its own.
  reply execute(const command& words, server_time now) {
    session connection;
    return execute(connection, words, now);
  }

 private:
  /// A command that works on the connection or the server, and that no script may call.
  struct server_command {
    std::string_view name;
    int arity;
    reply (*run)(memory_server&, session&, command_call&);
    bool can_be_queued = true;
  };

  static const server_command* find_server_command(const std::string& name) {
    static constexpr auto table = std::to_array<server_command>({
        {"evalsha", -3, evalsha},
        {"eval", -3, eval},
        {"script", -2, script},
        {"wait", 3, wait},
        {"info", -1, info},
        {"unwatch", 1, unwatch},
        {"watch", -2, watch, false},
        {"multi", 1, multi, false},
        {"exec", 1, exec, false},
        {"discard", 1, discard, false},
    });
    for (const server_command& each : table) {
      if (is_keyword(name, each.name)) {
        return &each;
      }
    }
    return nullptr;
  }

  std::string load(const std::string& source) { return *scripts_.insert(lua_->load(source)).first; }

  reply run_for_script(word_span words, server_time now, bool& is_status) {
    const command_spec* const spec = find_command(words[0]);
    if (spec == nullptr) {
      return error_reply(find_server_command(words[0]) != nullptr
                             ? "ERR This Redis command is not allowed from script"
                             : unknown_command(words[0]));
    }
    if (!fits_arity(spec->arity, words.size())) {
      return error_reply("ERR Wrong number of args calling Redis command from script");
    }
    if (auto refusal = check_script_command ? check_script_command(words) : std::nullopt) {
      return error_reply(std::move(*refusal));
    }
    try {
      command_call call{words, keys, messages, now};
      reply result = spec->run(call);
      is_status = call.is_status;
      return result;
    } catch (const command_error& refusal) {
      return error_reply(refusal.text);
    }
  }

  reply run_script(const std::string& sha, const command_call& call) {
    const std::int64_t count = call.integer(2);
    const word_span rest = call.words.subspan(3);
    if (std::cmp_greater(count, rest.size())) {
      refuse("ERR Number of keys can't be greater than number of args");
    }
    if (count < 0) {
      refuse("ERR Number of keys can't be negative");
    }
    if (!scripts_.contains(sha)) {
      return error_reply("NOSCRIPT No matching script. Please use EVAL.");
    }
    const auto key_count = static_cast<std::size_t>(count);
    return lua_->run(sha, rest.first(key_count), rest.subspan(key_count),
                     [this, now = call.time](word_span words, bool& is_status) {
                       return run_for_script(words, now, is_status);
                     });
  }

  static reply evalsha(memory_server& self, session& /*connection*/, command_call& call) {
    return self.run_script(call.words[1], call);
  }

  static reply eval(memory_server& self, session& /*connection*/, command_call& call) {
    return self.run_script(self.load(call.words[1]), call);
  }

  static reply script(memory_server& self, session& /*connection*/, command_call& call) {
    if (is_keyword(call.words[1], "flush")) {
      self.scripts_.clear();
      return call.status();
    }
    if (!is_keyword(call.words[1], "load") || call.words.size() != 3) {
      refuse(unknown_command(call.words[0] + ' ' + call.words[1]));
    }
    return string_reply(self.load(call.words[2]));
  }

  /// Confirms at once, so that options with `min_replicas` work unchanged.
  static reply wait(memory_server& /*self*/, session& /*connection*/, command_call& call) {
    return integer_reply(call.integer(1));
  }

  static reply info(memory_server& self, session& /*connection*/, command_call& call) {
    using std::chrono::floor;
    using std::chrono::seconds;
    const seconds uptime = floor<seconds>(call.time) - floor<seconds>(self.started_);
    return string_reply(
        "# Server\r\nredis_version:7.0.0\r\nredis_mode:standalone\r\nrun_id:" + self.run_id_ +
        "\r\nuptime_in_seconds:" + std::to_string(uptime.count()) +
        "\r\n# Memory\r\nmaxmemory:0\r\nmaxmemory_policy:noeviction\r\n"
        "# Replication\r\nrole:master\r\nconnected_slaves:0\r\n# Cluster\r\ncluster_enabled:0\r\n");
  }

  static reply watch(memory_server& self, session& connection, command_call& call) {
    if (connection.queued) {
      refuse("ERR WATCH inside MULTI is not allowed");
    }
    if (!connection.watched_key_changed) {
      connection.watched_key_changed = std::make_shared<bool>(false);
    }
    for (const std::string& key : call.words.subspan(1)) {
      self.keys.find(key, call.now());  // An expiry that has passed already is no change.
      self.keys.watch(key, connection.watched_key_changed);
      connection.watched.push_back(key);
    }
    return call.status();
  }

  static reply unwatch(memory_server& /*self*/, session& connection, command_call& call) {
    connection = {};
    return call.status();
  }

  static reply multi(memory_server& /*self*/, session& connection, command_call& call) {
    if (connection.queued) {
      refuse("ERR MULTI calls can not be nested");
    }
    connection.queued.emplace();
    return call.status();
  }

  static reply discard(memory_server& self, session& connection, command_call& call) {
    if (!connection.queued) {
      refuse("ERR DISCARD without MULTI");
    }
    return unwatch(self, connection, call);
  }

  static reply exec(memory_server& self, session& connection, command_call& call) {
    const session ended = connection.queued ? std::exchange(connection, {}) : session{};
    if (!ended.queued) {
      refuse("ERR EXEC without MULTI");
    }
    if (ended.aborted) {
      refuse("EXECABORT Transaction discarded because of previous errors.");
    }
    for (const std::string& key : ended.watched) {
      self.keys.find(key, call.now());  // Expiry counts as a change.
    }
    if (ended.watched_key_changed && *ended.watched_key_changed) {
      return nil_reply();
    }
    reply results = array_reply();
    for (const command& words : *ended.queued) {
      results.elements.push_back(self.execute(connection, words, call.time));
    }
    return results;
  }

  std::string run_id_;
  server_time started_;
  std::shared_ptr<lua_runner> lua_;
  /// The SHA-1 of each script that this server knows.
  std::set<std::string> scripts_;
};

}  // namespace redlatch::detail::testing
