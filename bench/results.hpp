#pragma once

#include <benchmark/benchmark.h>

#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace bench {

/// What a figure must be.
struct target {
  enum class kind { none, at_most, at_least };
  kind bound = kind::none;
  double limit = 0;
};

constexpr target at_most(double limit) { return {target::kind::at_most, limit}; }
constexpr target at_least(double limit) { return {target::kind::at_least, limit}; }

/// One row of the table. With a baseline its figure is a ratio, and otherwise the value itself.
struct result {
  std::string work;
  double value = 0;
  std::string unit{};
  std::optional<double> baseline{};
  target goal{};
  /// The same figure for redis-plus-plus.
  std::optional<double> peer{};

  [[nodiscard]] double figure() const { return baseline ? value / *baseline : value; }
  [[nodiscard]] bool met() const;
};

/// Adds a row to the table, and its figure to the benchmark's counters.
void record(benchmark::State& state, const std::string& counter, result row);

const std::vector<result>& results();

/// Writes the rows as a Markdown table.
void print_table(std::ostream& out, const std::vector<result>& rows);

/// Draws the ratios that have a target as an SVG bar chart.
void draw_chart(std::ostream& out, const std::vector<result>& rows);

/// A number to three significant digits, or whole if it has more.
std::string rounded(double value);

/// A count with commas between its thousands, for the name of a row.
std::string with_commas(std::size_t count);

/// The names of all scenarios.
std::vector<std::string>& scenario_names();

/// Use `SCENARIO`.
bool add_scenario(const char* name, void (*function)(benchmark::State&)) noexcept;

}  // namespace bench

/// Registers a scenario, which times its own contenders so as to alternate between them. One whose
/// name starts with `long_` runs only if it is asked for.
#define SCENARIO(function) \
  [[maybe_unused]] const bool function##_added = ::bench::add_scenario(#function, function)
