#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>

namespace redlatch::detail {

/// One server, Sentinel group or Cluster: a connection with its type erased, so that the engine is
/// no template.
class node {
 public:
  node() = default;
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  virtual ~node() = default;

  virtual void submit(request& batch) = 0;
  virtual void prepare(poll_set& polls) = 0;
  virtual void advance(const poll_set& polls, progress& results) = 0;
  virtual void subscribe(const std::string& /*channel*/, int /*slot*/) {}
  virtual void unsubscribe(const std::string& /*channel*/) {}
  [[nodiscard]] virtual bool sharded() const { return false; }
  /// A slot of each server that holds keys, or -1 for the only one.
  [[nodiscard]] virtual std::vector<int> shards() const { return {-1}; }
  /// A number for the server that has a slot, as far as the node knows. A server keeps its number.
  [[nodiscard]] virtual std::size_t shard_of(int /*slot*/) const { return 0; }
  /// Empty if the connection does not say.
  [[nodiscard]] virtual std::string address() const = 0;
};

/// A `blocking_connection` with its type erased.
class blocking_link {
 public:
  blocking_link() = default;
  blocking_link(const blocking_link&) = delete;
  blocking_link& operator=(const blocking_link&) = delete;
  virtual ~blocking_link() = default;

  virtual std::vector<reply> run(std::span<const command> commands, clock::time_point deadline) = 0;
  [[nodiscard]] virtual std::string address() const = 0;
};

using node_list = std::vector<std::unique_ptr<node>>;

template <class Connection>
std::string address_of(const Connection& connection) {
  if constexpr (requires { connection.address(); }) {
    return connection.address();
  } else {
    return {};
  }
}

template <blocking_connection Connection>
class blocking_link_of final : public blocking_link {
 public:
  explicit blocking_link_of(Connection connection) : connection_{std::move(connection)} {}

  std::vector<reply> run(std::span<const command> commands, clock::time_point deadline) override {
    return connection_.run(commands, deadline);
  }

  [[nodiscard]] std::string address() const override { return address_of(connection_); }

 private:
  Connection connection_;
};

template <polled_connection Connection>
class polled_node final : public node {
 public:
  explicit polled_node(Connection connection) : connection_{std::move(connection)} {}

  void submit(request& batch) override { connection_.submit(batch); }

  void prepare(poll_set& polls) override { connection_.prepare(polls); }

  void advance(const poll_set& polls, progress& results) override {
    connection_.advance(polls, results);
  }

  void subscribe(const std::string& channel, int slot) override {
    if constexpr (subscribing_connection<Connection>) {
      connection_.subscribe(channel, slot);
    }
  }

  void unsubscribe(const std::string& channel) override {
    if constexpr (subscribing_connection<Connection>) {
      connection_.unsubscribe(channel);
    }
  }

  [[nodiscard]] bool sharded() const override {
    if constexpr (sharded_connection<Connection>) {
      return connection_.sharded();
    } else {
      return false;
    }
  }

  [[nodiscard]] std::vector<int> shards() const override {
    if constexpr (sharded_connection<Connection>) {
      if (connection_.sharded()) {
        return connection_.shards();
      }
    }
    return node::shards();
  }

  [[nodiscard]] std::string address() const override { return address_of(connection_); }

 private:
  Connection connection_;
};

}  // namespace redlatch::detail
