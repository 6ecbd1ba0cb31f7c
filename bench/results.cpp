#include "results.hpp"

#include <iomanip>
#include <sstream>
#include <utility>

namespace bench {
namespace {

std::vector<result>& all_rows() {
  static std::vector<result> rows;
  return rows;
}

std::string describe(const target& goal, const std::string& suffix) {
  if (goal.bound == target::kind::none) {
    return "";
  }
  return (goal.bound == target::kind::at_most ? "≤ " : "≥ ") + rounded(goal.limit) + suffix;
}

}  // namespace

bool result::met() const {
  return goal.bound == target::kind::none ||
         (goal.bound == target::kind::at_most ? figure() <= goal.limit : figure() >= goal.limit);
}

void record(benchmark::State& state, const std::string& counter, result row) {
  state.counters[counter] = row.figure();
  all_rows().push_back(std::move(row));
}

const std::vector<result>& results() { return all_rows(); }

std::string rounded(double value) {
  std::ostringstream text;
  if (value >= 100) {
    text << std::fixed << std::setprecision(0) << value;
  } else {
    text << std::setprecision(3) << value;
  }
  return text.str();
}

std::string with_commas(std::size_t count) {
  return count < 1000
             ? std::to_string(count)
             : with_commas(count / 1000) + ',' + std::to_string(1000 + (count % 1000)).substr(1);
}

std::vector<std::string>& scenario_names() {
  static std::vector<std::string> names;
  return names;
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps what it registers
bool add_scenario(const char* name, void (*function)(benchmark::State&)) noexcept {
  scenario_names().emplace_back(name);
  const auto run = [name, function](benchmark::State& state) {
    try {
      function(state);
    } catch (const std::exception& failure) {
      // One scenario that fails must not cost the figures of the others.
      state.SkipWithError(failure.what());
      all_rows().push_back({std::string{name} + ": errors", 1, "", {}, at_most(0)});
    }
  };
  benchmark::RegisterBenchmark(name, run)->Iterations(1)->Unit(benchmark::kSecond)->UseRealTime();
  return true;
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

void print_table(std::ostream& out, const std::vector<result>& rows) {
  out << "| Work | redlatch | Baseline | Ratio | Target | redis-plus-plus |\n"
      << "|---|--:|--:|--:|--:|--:|\n";
  for (const result& row : rows) {
    const std::string unit = row.unit.empty() ? "" : " " + row.unit;
    const std::string suffix = row.baseline ? "×" : unit;
    out << "| " << row.work << " | " << rounded(row.value) << unit << " | "
        << (row.baseline ? rounded(*row.baseline) + unit : "") << " | "
        << (row.baseline ? rounded(row.figure()) + suffix : "") << " | "
        << describe(row.goal, suffix) << (row.met() ? "" : " **missed**") << " | "
        << (row.peer ? rounded(*row.peer) + suffix : "") << " |\n";
  }
}

}  // namespace bench
