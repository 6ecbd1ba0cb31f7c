#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <limits>
#include <mutex>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "faults/checker.hpp"
#include "faults/round.hpp"

namespace redlatch::faults {
namespace {

constexpr std::string_view usage =
    R"(Runs workers against real servers under random faults, and checks what they recorded.

  --deployment NAME  single, tls, replicas, sentinel, sentinel_wait, cluster, cluster_wait,
                     redlock, no_scripts or cluster_no_scripts; may be repeated (default: all)
  --seed N           of each deployment's first round; later ones add one (default: random)
  --holds N          go on until this many holds have been checked (default: 1000000)
  --faults N         and until this many faults have struck (default: 1000)
  --gap MS           the mean time between two faults of one list (default: 2500)

Every deployment gets at least one round. Exits with 1 on a violation, and 2 on bad usage.
)";

struct orders {
  std::vector<const setup*> deployments;
  std::uint64_t seed = std::random_device{}();
  std::uint64_t holds = 1'000'000;
  std::uint64_t faults = 1'000;
  std::chrono::milliseconds gap = 2500ms;
};

template <class Number = std::uint64_t>
Number number(const std::string& option, const std::string& text) {
  Number value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc{} || end != text.data() + text.size()) {
    throw std::invalid_argument{option + " needs a whole number up to " +
                                std::to_string(std::numeric_limits<Number>::max()) + ", not '" +
                                text + "'"};
  }
  return value;
}

orders parse(const std::vector<std::string>& words) {
  orders given;
  for (std::size_t at = 0; at < words.size(); at += 2) {
    const std::string& option = words[at];
    const std::string value = at + 1 < words.size() ? words[at + 1] : "";
    if (option == "--deployment") {
      given.deployments.push_back(&setup_named(value));
    } else if (option == "--seed") {
      given.seed = number(option, value);
    } else if (option == "--holds") {
      given.holds = number(option, value);
    } else if (option == "--faults") {
      given.faults = number(option, value);
    } else if (option == "--gap") {
      given.gap = std::chrono::milliseconds{number<std::uint16_t>(option, value)};
    } else {
      throw std::invalid_argument{"unknown option '" + option + "'; see --help"};
    }
  }
  if (given.deployments.empty()) {
    for (const setup& each : setups) {
      given.deployments.push_back(&each);
    }
  }
  return given;
}

struct totals {
  std::uint64_t rounds = 0;
  std::uint64_t holds = 0;
  std::uint64_t faults = 0;
  std::uint64_t lost = 0;
  std::uint64_t updates = 0;
  std::uint64_t stale = 0;
  std::uint64_t excused = 0;
  std::uint64_t jobs = 0;

  void add(const history& past, std::size_t excused_now) {
    ++rounds;
    faults += past.faults.size();
    excused += excused_now;
    for (const job_record& each : past.jobs) {
      jobs += each.told == job_record::outcome::stored ? 1U : 0U;
    }
    for (const hold_record& each : past.holds) {
      holds += each.was_valid() ? 1U : 0U;
      lost += each.lost ? 1U : 0U;
      updates += each.wrote != 0 ? 1U : 0U;
      stale += each.refused_by_store ? 1U : 0U;
    }
  }
};

template <class... Cells>
void print_row(std::string_view title, const Cells&... cells) {
  std::cout << std::left << std::setw(18) << title << std::right;
  ((std::cout << std::setw(9) << cells), ...) << '\n';
}

void print_totals(std::string_view title, const totals& sum) {
  print_row(title, sum.rounds, sum.holds, sum.faults, sum.lost, sum.updates, sum.stale, sum.excused,
            sum.jobs);
}

/// Plays rounds on each deployment in turn, a few side by side, until the targets are met or one
/// fails.
class campaign {
 public:
  explicit campaign(orders given) : orders_{std::move(given)}, each_(orders_.deployments.size()) {}

  bool run() {
    std::cout << "seed " << orders_.seed << '\n' << std::flush;
    // With more, the servers get too little of the processors to answer within the short ttls.
    std::vector<std::jthread> threads(
        std::min<std::size_t>(std::thread::hardware_concurrency() + 1, each_.size()));
    for (std::jthread& each : threads) {
      each = std::jthread{[this] { play_rounds(); }};
    }
    std::unique_lock guard{mutex_};
    const auto period = terminal_ ? 1s : 30s;
    while (!changed_.wait_for(guard, period, [&] { return finished_ == threads.size(); })) {
      std::cout << line_start() << elapsed() << " s: " << all_.holds << " of " << orders_.holds
                << " holds and " << all_.faults << " of " << orders_.faults << " faults checked"
                << (terminal_ ? "" : "\n") << std::flush;
    }
    std::cout << line_start();
    print_row("deployment", "rounds", "holds", "faults", "lost", "updates", "stale", "excused",
              "jobs");
    for (std::size_t index = 0; index < each_.size(); ++index) {
      print_totals(orders_.deployments[index]->name, each_[index]);
    }
    print_totals("all", all_);
    std::cout << (failed_ ? "FAILED" : "no violation") << " in " << elapsed() << " s\n";
    return !failed_;
  }

 private:
  static constexpr std::size_t violations_shown = 3;

  [[nodiscard]] const char* line_start() const { return terminal_ ? "\r\033[K" : ""; }
  [[nodiscard]] std::int64_t elapsed() const { return (clock::now() - started_) / 1s; }

  [[nodiscard]] bool wants_more() const {
    return !failed_ &&
           (begun_ < each_.size() || all_.holds < orders_.holds || all_.faults < orders_.faults);
  }

  void play_rounds() {
    std::unique_lock guard{mutex_};
    while (wants_more()) {
      const std::size_t index = begun_ % each_.size();
      const std::uint64_t seed = orders_.seed + (begun_++ / each_.size());
      guard.unlock();
      std::string complaints;
      try {
        complaints = play_round(index, seed);
      } catch (const std::exception& failure) {
        complaints = std::string{failure.what()} + "\n";
      }
      guard.lock();
      if (!complaints.empty()) {
        failed_ = true;
        const std::string_view name = orders_.deployments[index]->name;
        std::cout << line_start() << "FAILED on " << name << " with seed " << seed << ": "
                  << complaints << "To strike with the same faults: tests/faults/run --deployment "
                  << name << " --seed " << seed << " --gap " << orders_.gap.count()
                  << " --holds 0 --faults 0\n"
                  << std::flush;
      }
    }
    ++finished_;
    changed_.notify_one();
  }

  // Returns what went wrong.
  std::string play_round(std::size_t index, std::uint64_t seed) {
    round game{*orders_.deployments[index], seed, orders_.gap};
    history past = game.play();
    const std::vector<violation> found = check(past);
    std::string complaints = game.mishap();
    for (std::size_t at = 0; at < std::min(found.size(), violations_shown); ++at) {
      complaints += explain(past, found[at]);
    }
    if (found.size() > violations_shown) {
      complaints += "and " + std::to_string(found.size() - violations_shown) + " more\n";
    }
    past.lapses.clear();
    const std::size_t excused = std::max(check(past).size(), found.size()) - found.size();
    const std::scoped_lock guard{mutex_};
    each_[index].add(past, excused);
    all_.add(past, excused);
    return complaints;
  }

  orders orders_;
  instant started_ = clock::now();
  bool terminal_ = ::isatty(STDOUT_FILENO) == 1;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<totals> each_;
  totals all_;
  std::size_t begun_ = 0;
  std::size_t finished_ = 0;
  bool failed_ = false;
};

}  // namespace
}  // namespace redlatch::faults

int main(int count, char** words) {
  using namespace redlatch::faults;
  try {
    const std::vector<std::string> given(words + 1, words + count);
    if (std::ranges::find(given, "--help") != given.end()) {
      std::cout << usage;
      return 0;
    }
    return campaign{parse(given)}.run() ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 2;
  }
}
