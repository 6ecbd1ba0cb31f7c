#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "support/eventually.hpp"
#include "support/process.hpp"
#include "support/server.hpp"

namespace redlatch::test {

/// Runs the command against a server of its own.
struct command_line : testing::Test {
  server redis;

  [[nodiscard]] process start(words arguments, process_options options = {}) const {
    arguments.insert(arguments.begin(), REDLATCH_CLI);
    options.environment.insert(options.environment.begin(), "REDIS_URL=" + redis.url());
    return process::spawn(arguments, options);
  }

  [[nodiscard]] run_result call(const words& arguments, const process_options& options = {}) const {
    auto child = start(arguments, options);
    return {child.wait_for(patience).value_or(-1), child.output(), child.errors()};
  }

  /// Starts `run ARGUMENTS -- sh -c SCRIPT`, and waits for the script's first line.
  [[nodiscard]] process hold(words arguments,
                             const std::string& script = "echo $$; exec sleep 100") const {
    arguments.insert(arguments.begin(), "run");
    arguments.insert(arguments.end(), {"--", "sh", "-c", script});
    auto child = start(arguments);
    EXPECT_TRUE(eventually([&] { return child.output().ends_with('\n'); })) << child.errors();
    return child;
  }

  [[nodiscard]] bool has_waiters(const std::string& name, int count) const {
    const auto field = R"("waiters":)" + std::to_string(count);
    return eventually(
        [&] { return call({"inspect", "--json", name}).output.find(field) != std::string::npos; });
  }

  [[nodiscard]] bool taken(const std::string& key) const {
    return redis.call({"EXISTS", key}).integer == 1;
  }
};

}  // namespace redlatch::test
