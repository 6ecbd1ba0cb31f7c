#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/testing/memory_server.hpp>

#include "sim/engine.hpp"
#include "sim/network.hpp"
#include "sim/slots.hpp"

namespace redlatch::sim {

namespace memory = detail::testing;

/// One simulated Redis.
struct server {
  drifting_clock clock;
  memory::memory_server data;
  bool up = true;
  std::vector<link_ptr> links{};

  [[nodiscard]] memory::server_time time_at(instant time) const {
    return std::chrono::floor<memory::server_time>(clock.read(time));
  }
  [[nodiscard]] std::int64_t ms_at(instant time) const { return time_at(time).count() / 1000; }
};

/// The servers of a run: one, a master and its replica, two masters of a Cluster, or Redlock's.
class servers {
 public:
  servers(world& around, network& net) : world_{around}, network_{net} {
    for (const drifting_clock& clock : world_.plan.server_clocks) {
      const auto started = std::chrono::floor<memory::server_time>(clock.offset - 1h);
      all.push_back({clock, new_process(started)});
    }
  }

  std::vector<server> all;
  slot_map slots;
  /// With a replica: the server that it follows, and the one that the Sentinels name.
  std::size_t master = 0;
  std::size_t announced_master = 0;
  /// Nothing reaches the replica before this.
  instant replica_lags_until{};

  /// If set, these see each command of a client.
  std::function<void(server&, const link&, const command&)> before_command;
  std::function<void(server&)> after_command;

  /// A request to connect has arrived.
  void accept(const link_ptr& from) {
    server& self = all[from->server];
    if (!self.up) {
      network_.cut(from);
      return;
    }
    std::erase_if(self.links, [](const link_ptr& each) { return each.use_count() == 1; });
    self.links.push_back(from);
    network_.send(from, direction::to_client, [](const link_ptr& to) { to->established = true; });
  }

  /// Runs the commands that have arrived, until one is a `WAIT` that must wait.
  void serve(const link_ptr& from, std::vector<reply> replies = {}) {
    while (!from->backlog.empty() && !from->waits_for) {
      const link::sent_command next = std::move(from->backlog.front());
      from->backlog.pop_front();
      if (next.words[0] != "WAIT") {
        replies.push_back(run(*from, next));
      } else if (from->server == master && from->last_write <= confirmed_) {
        replies.push_back(memory::integer_reply(1));
      } else {
        begin_wait(from, std::chrono::milliseconds{memory::to_integer(next.words[2])});
      }
    }
    network_.send(from, direction::to_client,
                  [sent = std::move(replies)](const link_ptr& to) mutable {
                    std::ranges::move(sent, std::back_inserter(to->replies));
                  });
    replicate();
  }

  /// Runs both halves of a transaction whose replies nobody wants.
  void run_unanswered(link& from, const request& batch) {
    std::vector<reply> read;
    read.reserve(batch.commands.size());
    for (const command& words : batch.commands) {
      read.push_back(run(from, {words}));
    }
    for (const command& words : batch.follow_up(read)) {
      run(from, {words});
    }
    replicate();
  }

  void cut_links(std::size_t index) {
    for (const link_ptr& each : std::exchange(all[index].links, {})) {
      network_.cut(each);
    }
  }

  void stop(std::size_t index) {
    all[index].up = false;
    cut_links(index);
  }

  void start(std::size_t index, bool with_data) {
    server& self = all[index];
    memory::memory_server fresh = new_process(self.time_at(world_.now()));
    if (with_data) {
      fresh.keys = std::move(self.data.keys);
    }
    self.data = std::move(fresh);
    self.up = true;
  }

  /// Makes the replica the master. The old master may go on serving, but nothing follows it.
  void promote_replica() {
    master = 1 - master;
    ++epoch_;
    confirmed_ = 0;
    has_replica_ = false;
    copy_on_its_way_ = false;
  }

  /// Makes the old master the replica of the new one.
  void rejoin() {
    cut_links(1 - master);
    all[1 - master].data.keys = all[master].data.keys;
    has_replica_ = true;
    replicate();
  }

 private:
  memory::memory_server new_process(memory::server_time started) {
    return {"run-" + std::to_string(++processes_started_), started, lua_};
  }

  reply run(link& from, const link::sent_command& next) {
    server& self = all[from.server];
    const memory::server_time now = self.time_at(world_.now());
    if (before_command) {
      before_command(self, from, next.words);
    }
    reply result = world_.plan.layout == layout::cluster
                       ? run_in_cluster(from, next, now)
                       : self.data.execute(from.session, next.words, now);
    ++world_.commands_run;
    from.last_write = self.data.keys.writes();
    world_.trace.add(
        [&] {
          return "p" + std::to_string(from.process) + " to s" + std::to_string(from.server) + ": " +
                 describe(next.words) + " => " + describe(result);
        },
        next.words, result);
    if (after_command) {
      after_command(self);
    }
    for (const memory::published_message& each : std::exchange(self.data.messages, {})) {
      publish(self, each);
    }
    return result;
  }

  reply run_in_cluster(link& from, const link::sent_command& next, memory::server_time now) {
    memory::memory_server& data = all[from.server].data;
    const slot_map::key_test has_key = [&data, now](std::string_view key) {
      return data.keys.find(key, now.count() / 1000) != nullptr;
    };
    if (auto refusal = slots.refusal(from.server, next.words, next.asking, has_key)) {
      from.session.aborted = from.session.queued.has_value();
      return memory::error_reply(std::move(*refusal));
    }
    if (slots.migrating) {
      data.check_script_command = [&](memory::word_span words) -> std::optional<std::string> {
        if (slots.refusal(from.server, words, next.asking, has_key)) {
          return "ERR Script attempted to access a non local key in a cluster node";
        }
        return std::nullopt;
      };
    }
    reply result = data.execute(from.session, next.words, now);
    data.check_script_command = nullptr;
    return result;
  }

  /// In a Cluster, all subscribers use the first master, which also hears the second one.
  void publish(const server& origin, const memory::published_message& message) {
    if (world_.now() < world_.incidents.messages_lost) {
      return;
    }
    const bool cluster = world_.plan.layout == layout::cluster;
    // A subscriber hears only the kind of message that it subscribed to.
    if (message.sharded != cluster) {
      return;
    }
    for (const link_ptr& each : (cluster ? all.front() : origin).links) {
      if (each->channels.contains(message.channel)) {
        network_.send(each, direction::to_client, [message](const link_ptr& to) {
          to->notices.push_back({notice_type::message, message.channel, message.text});
        });
      }
    }
  }

  void begin_wait(const link_ptr& from, duration timeout) {
    from->waits_for = from->last_write;
    world_.events.after(timeout, [this, from, number = ++from->waits_begun] {
      if (from->waits_begun == number && from->waits_for) {
        end_wait(from, 0);
      }
    });
  }

  void end_wait(const link_ptr& from, int replicas) {
    from->waits_for.reset();
    if (!from->cut) {
      serve(from, {memory::integer_reply(replicas)});
    }
  }

  /// The replica gets whole copies, one at a time. So it always has an earlier state of its master.
  void replicate() {
    if (world_.plan.layout != layout::replicated || !has_replica_ || copy_on_its_way_ ||
        all[master].data.keys.writes() == confirmed_) {
      return;
    }
    copy_on_its_way_ = true;
    const instant arrives = std::max(world_.now(), replica_lags_until) + network_.latency();
    world_.events.at(arrives, [this, epoch = epoch_, copy = all[master].data.keys]() mutable {
      if (epoch == epoch_) {
        const std::uint64_t writes = copy.writes();
        all[1 - master].data.keys = std::move(copy);
        world_.events.after(network_.latency(), [this, epoch, writes] { confirm(epoch, writes); });
      }
    });
  }

  void confirm(std::uint64_t epoch, std::uint64_t writes) {
    if (epoch != epoch_) {
      return;
    }
    confirmed_ = writes;
    copy_on_its_way_ = false;
    for (const link_ptr& each : all[master].links) {
      if (each->waits_for.value_or(confirmed_ + 1) <= confirmed_) {
        end_wait(each, 1);
      }
    }
    replicate();
  }

  world& world_;
  network& network_;
  /// They share it, so that each script is compiled once in a run.
  std::shared_ptr<memory::lua_runner> lua_ = std::make_shared<memory::lua_runner>();
  int processes_started_ = 0;
  /// Rises with each failover.
  std::uint64_t epoch_ = 0;
  /// How many of the master's writes the replica has confirmed.
  std::uint64_t confirmed_ = 0;
  bool has_replica_ = true;
  bool copy_on_its_way_ = false;
};

}  // namespace redlatch::sim
