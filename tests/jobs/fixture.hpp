#pragma once

#include <gmock/gmock.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/redlatch.hpp>
#include <redlatch/testing.hpp>

#include "adapters/blocking_hiredis.hpp"
#include "async/started.hpp"
#include "locks/harness/checks.hpp"
#include "support/deployment.hpp"

namespace redlatch::test {

using testing::ElementsAre;
using testing::HasSubstr;

/// Each reply as text: an integer's digits, `nil`, `error` or an array in brackets.
inline std::vector<std::string> shown(const std::vector<reply>& replies) {
  std::vector<std::string> texts;
  for (const reply& each : replies) {
    std::string text = each.type == reply_type::integer ? std::to_string(each.integer) : each.text;
    text = each.type == reply_type::nil ? "nil" : text;
    text = each.type == reply_type::error ? "error" : text;
    for (const std::string& element : shown(each.elements)) {
      text.append(text.empty() ? "" : " ").append(element);
    }
    texts.push_back(each.type == reply_type::array ? "[" + text + "]" : text);
  }
  return texts;
}

/// Two clients, once in each way to run the library. Every name that `key` gives is in one slot,
/// and is the test's own.
class in_each_deployment : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] std::string key(const std::string& name) const { return prefix_ + name; }
  [[nodiscard]] static bool has_scripts() { return !GetParam().ends_with("no_scripts"); }

  /// Runs a command on the master of the test's keys, and gives its reply as text.
  std::string call(const words& command) {
    if (kit_) {
      return shown({kit_->call(command)}).front();
    }
    const answer got = servers().master_of(prefix_).call(command);
    return got.is_nil() ? "nil" : got.text;
  }

  void TearDown() override {
    for (const std::string& left : kit_ ? words{} : servers().keys(key("*#redlatch:*"))) {
      EXPECT_NE(call({"PTTL", left}), "-1") << left;
      EXPECT_THAT(left, testing::Not(HasSubstr(":fence:")));
    }
  }

 private:
  static deployment& servers() {
    static std::map<std::string, deployment> running;
    // Nothing fails here, so a server that is only short of CPU must not be replaced.
    deployment_options options{.replicas = GetParam() == "replicated" ? 1 : 0,
                               .failure_timeout = 30s};
    if (GetParam() == "sentinel") {
      options.shape = topology::sentinel;
    } else if (GetParam() == "cluster" || GetParam() == "sharded_no_scripts") {
      options.shape = topology::cluster;
    }
    return running.try_emplace(GetParam(), options).first->second;
  }

  client connect() {
    const client_options options{.io_timeout = 5s,
                                 .min_replicas = GetParam() == "replicated" ? 1 : 0,
                                 .scripting = has_scripts()};
    if (kit_) {
      return kit_->client(options);
    }
    if (GetParam() != "own_connection") {
      return client{servers().url(), options};
    }
    // The same engine under the ordinary type, so that the tests are compiled once.
    const basic_client own{blocking_hiredis{"127.0.0.1", servers().master_of().port()}, options};
    return detail::access::make<client>(std::in_place, detail::access::client_of(own));
  }

  static std::string next_prefix() {
    static int tests = 0;
    return "{test-" + std::to_string(++tests) + "}:";
  }

  std::string prefix_ = next_prefix();
  std::unique_ptr<redlatch::testing::server> kit_ =
      GetParam() == "kit" ? std::make_unique<redlatch::testing::server>() : nullptr;

 protected:
  client alice = connect();
  client bob = connect();
};

inline auto every_deployment() {
  return testing::Values("single", "replicated", "sentinel", "cluster", "no_scripts",
                         "sharded_no_scripts", "kit", "own_connection");
}

inline std::string own_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

/// For what depends on time, which the in-memory server can skip.
struct in_the_kit : testing::Test {
  redlatch::testing::server redis;
  client alice = redis.client();
  client bob = redis.client();
};

}  // namespace redlatch::test
