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
