// The simulator's command. tests/sim/run describes its arguments.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <map>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "sim/planner.hpp"
#include "sim/simulation.hpp"

namespace redlatch::sim {
namespace {

using real_clock = std::chrono::steady_clock;
constexpr std::uint64_t no_limit = std::numeric_limits<std::uint64_t>::max();

struct arguments {
  std::optional<std::uint64_t> seed;
  std::optional<duration> time;
  std::uint64_t seeds = no_limit;
  std::uint64_t holds = no_limit;
  bool busy = false;
  bool whole_trace = false;
  bool keep_going = false;
};

std::uint64_t to_number(std::string_view text) {
  const auto number = detail::parse_integer(text);
  if (!number || *number < 0) {
    throw std::invalid_argument{"'" + std::string{text} + "' is not a whole number from 0"};
  }
  return static_cast<std::uint64_t>(*number);
}

duration to_time(std::string_view text) {
  for (const auto& [suffix, unit] : {std::pair<char, duration>{'s', 1s}, {'m', 1min}, {'h', 1h}}) {
    if (text.ends_with(suffix)) {
      return unit * static_cast<std::int64_t>(std::min<std::uint64_t>(
                        to_number(text.substr(0, text.size() - 1)), 1'000'000));
    }
  }
  throw std::invalid_argument{"'" + std::string{text} + "' is not a time such as 30s, 5m or 1h"};
}

arguments parse(std::span<char*> words) {
  arguments given;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string name = words[at];
    const auto value = [&]() -> std::string_view {
      if (++at == words.size()) {
        throw std::invalid_argument{name + " needs a value"};
      }
      return words[at];
    };
    if (name == "--seed") {
      given.seed = to_number(value());
    } else if (name == "--for") {
      given.time = to_time(value());
    } else if (name == "--seeds") {
      given.seeds = to_number(value());
    } else if (name == "--holds") {
      given.holds = to_number(value());
    } else if (name == "--busy") {
      given.busy = true;
    } else if (name == "--trace") {
      given.whole_trace = true;
    } else if (name == "--keep-going") {
      given.keep_going = true;
    } else {
      throw std::invalid_argument{"unknown argument '" + name + "'"};
    }
  }
  if (!given.time && given.seeds == no_limit && given.holds == no_limit) {
    given.seed ? void(given.seeds = 1) : void(given.time = 1min);
  }
  return given;
}

/// What to print if an assertion of the engine fails or it crashes.
std::string crash_report;  // NOLINT(*-avoid-non-const-global-variables): for a signal handler

extern "C" void report_crash(int /*signal*/) {
  // NOLINTNEXTLINE(bugprone-signal-handler,cert-msc54-cpp): these only read a pointer and a size
  ::_exit(::write(STDOUT_FILENO, crash_report.data(), crash_report.size()) > 0 ? 1 : 2);
}

/// Cuts each UUID to its first eight digits, which tell a run's tokens apart.
std::string shortened(std::string text) {
  for (std::size_t at = 0; at + detail::uuid_text_size <= text.size(); ++at) {
    const auto dash = [&](std::size_t offset) { return text[at + offset] == '-'; };
    if (dash(8) && dash(13) && dash(18) && dash(23) && text[at + 14] == '4') {
      text.erase(at + 8, detail::uuid_text_size - 8);
    }
  }
  return text;
}

void print_lines(std::span<const trace::line> lines) {
  for (const trace::line& each : lines) {
    std::cout << "  " << in_seconds(each.time) << "  " << shortened(each.text) << '\n';
  }
}

/// The latest faults, and the latest of all that happened to the violation's locks.
void print_history(std::vector<trace::line> lines, const violation& broken) {
  int faults_left = 15;
  int others_left = 50;
  std::ranges::reverse(lines);
  std::erase_if(lines, [&](const trace::line& each) {
    if (each.text.starts_with("FAULT")) {
      return --faults_left < 0;
    }
    const auto is_named = [&](const std::string& name) {
      return each.text.find(name) != std::string::npos;
    };
    return (!broken.names.empty() && std::ranges::none_of(broken.names, is_named)) ||
           --others_left < 0;
  });
  std::ranges::reverse(lines);
  print_lines(lines);
}

class runner {
 public:
  explicit runner(const arguments& given)
      : given_{given}, first_{given.seed.value_or(std::random_device{}())} {}

  /// Returns whether every seed was clean.
  bool run() {
    const auto started = real_clock::now();
    while (seeds_ < given_.seeds && holds_ < given_.holds &&
           (failures_ == 0 || given_.keep_going) &&
           (!given_.time || real_clock::now() - started < *given_.time)) {
      run_seed(first_ + seeds_++);
    }
    const auto took = std::chrono::duration_cast<milliseconds>(real_clock::now() - started);
    std::cout << (failures_ == 0 ? "clean" : std::to_string(failures_) + " failed") << ": "
              << seeds_ << " seeds from " << first_ << ", " << holds_ << " holds, " << faults_
              << " faults, " << commands_ << " commands, " << took.count() << " ms, trace "
              << std::hex << hash_ << std::dec << '\n';
    return failures_ == 0;
  }

 private:
  void run_seed(std::uint64_t seed) {
    crash_report =
        "seed " + std::to_string(seed) + " FAILED: crash: the program ended on a signal\n";
    const plan mix = planner{seed, given_.busy}.result;
    const run_result result = simulation{seed, mix, given_.whole_trace}.run();
    holds_ += result.holds;
    faults_ += result.faults;
    commands_ += result.commands;
    hash_ = trace::mixed(hash_, result.hash);
    if (given_.whole_trace) {
      std::cout << "seed " << seed << ": " << describe(mix) << '\n';
      print_lines(result.lines);
    } else if (result.broken && !given_.keep_going) {
      std::cout << "seed " << seed << ": " << describe(mix) << '\n';
      print_history(simulation{seed, mix, true}.run().lines, *result.broken);
    }
    if (result.broken) {
      ++failures_;
      std::cout << "seed " << seed << " FAILED: " << result.broken->rule << ": at "
                << in_seconds(result.ended) << ", " << shortened(result.broken->text) << '\n'
                << std::flush;
    }
  }

  arguments given_;
  std::uint64_t first_;
  std::uint64_t seeds_ = 0;
  std::uint64_t holds_ = 0;
  std::uint64_t faults_ = 0;
  std::uint64_t commands_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace
}  // namespace redlatch::sim

int main(int count, char** words) {
  using namespace redlatch::sim;
  try {
    runner all{parse({words + 1, words + count})};
    for (const int each : {SIGABRT, SIGSEGV}) {
      static_cast<void>(std::signal(each, report_crash));
    }
    return all.run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "simulator: " << error.what() << '\n';
    return 2;
  }
}
