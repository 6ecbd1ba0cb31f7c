#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/options.hpp>

#include "failure.hpp"

namespace cli {

enum class verb { help, version, run, inspect, list, force_unlock, sweep, check };

/// Which side of a read-write lock `run` takes, if any.
enum class lock_side { plain, read, write };

/// What the command line asks for.
struct arguments {
  verb action = verb::help;
  std::string url{};
  std::string name{};  ///< Or the prefix.
  bool json = false;
  bool escaped = false;
  bool remove = false;

  std::vector<std::string> command{};
  redlatch::lock_options lock{};
  std::chrono::milliseconds wait = std::chrono::milliseconds::max();
  std::chrono::milliseconds grace = std::chrono::seconds{2};
  lock_side side = lock_side::plain;
  std::optional<int> permits{};
  std::optional<std::chrono::milliseconds> once{};
  int busy_status = busy.status;
};

/// Reads the words after the program's name. Throws a `failure`, and leaves in `into` what it has
/// understood so far.
void parse(const std::vector<std::string>& words, arguments& into);

/// The text of `--help`.
std::string_view help();

}  // namespace cli
