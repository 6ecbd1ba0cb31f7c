#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/command_check.hpp>

namespace redlatch::detail {

/// Looks for what breaks or weakens a promise in a deployment. `basic_client::check` has the
/// contract. For each node it runs a `command_check`, asks every master for `INFO`, and reads the
/// clock of every master and replica.
class check_op final : public cancellable {
 public:
  static void start(lock_core& core, completion<std::vector<finding>> on_done) {
    if (core.closed) {
      throw error{errc::closed, "redlatch: the client has been closed"};
    }
    const auto op = std::make_shared<check_op>(core, std::move(on_done));
    core.running.add(op);
    for (std::size_t node = 0; node < core.nodes.size(); ++node) {
      op->commands_.emplace_back(core, op->requests_, node)
          .start([self = op.get(), node](const result& got) { self->on_connected(node, got); });
    }
  }

  check_op(lock_core& core, completion<std::vector<finding>> on_done)
      : core_{core},
        requests_{core.nodes, [this] { finish(); }},
        clocks_(core.nodes.size()),
        on_done_{std::move(on_done)} {}

  /// It has a few steps, which each end by `io_timeout`.
  void cancel() override {}

 private:
  using result = check_requests::result;
  using target = check_requests::target;

  void on_connected(std::size_t node, const result& got) {
    if (!got.replies.front().answered() && !core_.nodes.cluster) {
      unreachable_.emplace_back(got.server, cause_of(got.replies.front()));
      return;
    }
    const std::vector<int> slots = core_.nodes.loop.nodes()[node]->shards();
    if (slots.empty()) {
      unreachable_.emplace_back(got.server, cause_of(got.replies.front()));
    }
    for (const int slot : slots) {
      requests_.ask({node, slot}, {{"INFO"}},
                    [this, node, slot](const result& info) { on_info({node, slot}, info); });
    }
  }

  void on_info(const target& master, const result& got) {
    const reply& info = got.replies.front();
    if (!info.answered()) {
      unreachable_.emplace_back(got.server, cause_of(info));
      return;
    }
    ++reached_;
    for (finding& each :
         info_findings(got.server, info, core_.nodes.options, core_.nodes.is_redlock())) {
      requests_.findings.push_back(std::move(each));
    }
    if (const std::string id{info_field(info.text, "run_id")};
        !id.empty() && core_.nodes.is_redlock()) {
      if (const auto [other, added] = servers_by_id_.try_emplace(id, got.server); !added) {
        requests_.report(
            severity::error, got.server,
            "it is the same server as " + other->second + "; Redlock needs independent servers");
      }
    }
    const std::vector<std::string> replicas = online_replicas(info.text);
    // A lone server has no clock to agree with.
    if (!replicas.empty() || core_.nodes.cluster || core_.nodes.is_redlock()) {
      ask_time(master, got.server);
    }
    for (const std::string& address : replicas) {
      if (got.has_addresses) {
        ask_time({master.node, -1, address}, address);
      } else {
        report_unknown_clock(address, "this connection reaches only the master");
      }
    }
  }

  // It asks several times and keeps the best bounds, since the first request also has to connect.
  void ask_time(const target& where, const std::string& server, int times = 3) {
    requests_.ask(where, {{"TIME"}}, [this, where, server, times](const result& got) {
      const auto reading = read_clock(server, got.replies.front(), got.sent_at, core_.nodes.now());
      if (!reading) {
        report_unknown_clock(server, cause_of(got.replies.front()).text);
        return;
      }
      std::vector<clock_reading>& known = clocks_[where.node];
      if (const auto found = std::ranges::find(known, server, &clock_reading::server);
          found != known.end()) {
        found->least = std::max(found->least, reading->least);
        found->most = std::max(found->least, std::min(found->most, reading->most));
      } else {
        known.push_back(*reading);
      }
      if (times > 1) {
        ask_time(where, server, times - 1);
      }
    });
  }

  void report_unknown_clock(const std::string& server, const std::string& cause) {
    requests_.report(severity::unknown, server,
                     "cannot read its clock: " + cause +
                         "; make sure that clock_offset covers how far the servers' clocks differ");
  }

  void compare_clocks() {
    std::vector<clock_reading> masters;
    const auto compare = [this](const std::vector<clock_reading>& readings, bool keys_move) {
      if (auto found = clock_finding(readings, core_.nodes.options.clock_offset, keys_move)) {
        requests_.findings.push_back(std::move(*found));
      }
    };
    for (const std::vector<clock_reading>& of_node : clocks_) {
      compare(of_node, true);
      if (!of_node.empty()) {
        masters.push_back(of_node.front());
      }
    }
    compare(masters, false);
  }

  void finish() {
    const auto self = core_.running.remove(*this);
    if (reached_ == 0) {
      failure cause = unreachable_.front().second;
      cause.text.insert(0, "redlatch: cannot check " + core_.nodes.address + ": ");
      on_done_({.error = std::move(cause)});
      return;
    }
    const bool works = core_.nodes.is_redlock() && reached_ > unreachable_.size();
    for (const auto& [server, cause] : unreachable_) {
      requests_.report(works ? severity::warning : severity::error, server,
                       "it cannot be reached: " + cause.text);
    }
    compare_clocks();
    std::ranges::sort(requests_.findings, [](const finding& left, const finding& right) {
      return std::tie(right.severity, left.server, left.text) <
             std::tie(left.severity, right.server, right.text);
    });
    on_done_({std::move(requests_.findings)});
  }

  lock_core& core_;
  check_requests requests_;
  std::list<command_check> commands_;
  /// By node.
  std::vector<std::vector<clock_reading>> clocks_;
  std::map<std::string, std::string> servers_by_id_;
  std::size_t reached_ = 0;
  std::vector<std::pair<std::string, failure>> unreachable_;
  completion<std::vector<finding>> on_done_;
};

}  // namespace redlatch::detail
