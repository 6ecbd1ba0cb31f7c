#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "locks/harness/checks.hpp"
#include "support/deployment.hpp"

namespace redlatch::test {

/// A deployment that many tests share, and how clients use it.
struct setting {
  std::string name;
  deployment_options servers{};
  std::string query{};
  /// For the test kit, in place of `servers`: runs a command on its server.
  answer (*call_in_memory)(const words&) = nullptr;

  [[nodiscard]] bool is_redlock() const { return servers.shape == topology::redlock; }
  [[nodiscard]] bool supports(kind of) const { return of != kind::fair || !is_redlock(); }
};

inline std::ostream& operator<<(std::ostream& out, const setting& where) {
  return out << where.name;
}

/// One test's share of a setting: a key prefix of its own. Redlock has lost its first node.
class stage {
 public:
  explicit stage(const setting& where)
      : servers_{where.call_in_memory ? nullptr : started(where)},
        call_in_memory_{where.call_in_memory},
        query_{where.query} {
    static int tests = 0;
    prefix_ = "test-" + std::to_string(++tests) + ".";
  }

  [[nodiscard]] deployment& servers() const { return *servers_; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  [[nodiscard]] std::string url() const {
    return servers_->url("key_prefix=" + prefix_ + (query_.empty() ? "" : "&") + query_);
  }

  /// On how many masters a lock's key is.
  [[nodiscard]] std::size_t copies(const std::string& name) const {
    return static_cast<std::size_t>(std::ranges::count(ask("EXISTS", name), 1, &answer::integer));
  }

  /// Whether a lock's key comes to be on all of its masters that are up.
  [[nodiscard]] bool spreads_key(const std::string& name) const {
    return eventually(
        [&] { return std::ranges::count(ask("EXISTS", name), 0, &answer::integer) == 0; });
  }

  [[nodiscard]] bool loses_key(const std::string& name) const {
    return eventually([&] { return copies(name) == 0; });
  }

  /// The longest time that a master gives a lock's key, in ms.
  [[nodiscard]] long long time_left(const std::string& name) const {
    return std::ranges::max(ask("PTTL", name), {}, &answer::integer).integer;
  }

  /// Deletes a lock's key. Over Redlock it goes on until a repair has nothing to spread from.
  void delete_key(const std::string& name) const {
    wait_until("the key is gone", [&] {
      const auto deleted = ask("DEL", name);
      return deleted.size() == 1 || std::ranges::count(deleted, 1, &answer::integer) == 0;
    });
  }

  /// The keys of all masters that match.
  [[nodiscard]] std::vector<std::string> keys(const std::string& pattern) const {
    return call_in_memory_ ? call_in_memory_({"KEYS", pattern}).texts() : servers_->keys(pattern);
  }

  void delete_all_keys() const {
    if (call_in_memory_) {
      call_in_memory_({"FLUSHALL"});
      return;
    }
    for (const server* master : servers_->masters()) {
      master->call({"FLUSHALL"});
    }
  }

  /// Every key must start with a client's prefix and have an expiry.
  void expect_tidy_keys() const {
    for (const std::string& key : keys("*")) {
      EXPECT_TRUE(key.starts_with("test-")) << key;
      if (key.starts_with(prefix_)) {
        const auto times = ask("PTTL", key.substr(prefix_.size()));
        EXPECT_EQ(std::ranges::count(times, -1, &answer::integer), 0) << key;
      }
    }
  }

 private:
  static deployment* started(const setting& where) {
    static std::map<std::string, deployment> running;
    const auto [found, added] = running.try_emplace(where.name, where.servers);
    if (added && where.is_redlock()) {
      found->second.servers().front().kill();
    }
    return &found->second;
  }

  [[nodiscard]] std::vector<answer> ask(const char* command, const std::string& name) const {
    const words asked{command, prefix_ + name};
    return call_in_memory_ ? std::vector{call_in_memory_(asked)}
                           : servers_->call_on(asked[1], asked);
  }

  deployment* servers_;
  answer (*call_in_memory_)(const words&);
  std::string query_;
  std::string prefix_;
};

/// Each program defines these two for its connection.
std::vector<setting> settings();
std::unique_ptr<any_client> open_client(const stage& place);

}  // namespace redlatch::test
