#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/finding.hpp>

namespace redlatch::detail {

/// The open requests and the findings of one `check`. A check wants every reply as it is, so these
/// requests are not counted by majority or sent again.
class check_requests {
 public:
  /// Where a request goes: the master of a node's slot, or else the server at `address`.
  struct target {
    std::size_t node = 0;
    int slot = -1;
    std::string address{};
  };

  struct result {
    std::vector<reply> replies;
    /// Who answered, as far as the connection tells.
    std::string server;
    /// Whether the connection can reach a server by its address.
    bool has_addresses = false;
    clock::time_point sent_at;
  };

  using handler = std::function<void(const result&)>;

  /// `on_idle` runs when nothing is open any more. It may destroy this.
  check_requests(node_group& group, std::function<void()> on_idle)
      : nodes{group}, on_idle_{std::move(on_idle)} {}

  void ask(const target& where, std::vector<command> commands, handler on_result) {
    question& made = questions_.emplace_back();
    made.owner = this;
    made.node = where.node;
    made.commands = std::move(commands);
    made.slot = where.slot;
    made.server = where.address;
    made.sent_at = nodes.now();
    made.deadline = nodes.io_deadline();
    made.on_result = std::move(on_result);
    begin_step();
    nodes.loop.submit(where.node, made);
  }

  /// For a step that waits for something other than a reply.
  void begin_step() noexcept { ++open_; }
  void end_step() {
    if (--open_ == 0) {
      std::exchange(on_idle_, nullptr)();
    }
  }

  void report(severity level, const std::string& server, std::string text) {
    findings.push_back({level, server, std::move(text)});
  }

  node_group& nodes;
  std::vector<finding> findings;

 private:
  struct question final : pending_request {
    check_requests* owner = nullptr;
    std::size_t node = 0;
    clock::time_point sent_at;
    handler on_result;

    void on_replies() override {
      const std::string named = server.value_or("");
      on_result({std::move(replies), named.empty() ? owner->nodes.health[node].address : named,
                 !named.empty(), sent_at});
      owner->end_step();
    }
  };

  std::function<void()> on_idle_;
  std::list<question> questions_;
  std::size_t open_ = 0;
};

}  // namespace redlatch::detail
