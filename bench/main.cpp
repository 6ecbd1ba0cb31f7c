// Runs the scenarios and prints their table. Takes Google Benchmark's flags, and --chart=FILE.
// Exits with 1 if a target is missed.

#include <algorithm>
#include <exception>
#include <fstream>
#include <iostream>
#include <span>
#include <string_view>

#include "results.hpp"

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  constexpr std::string_view chart_flag = "--chart=";
  std::ofstream chart;
  for (const std::string_view argument :
       std::span{argv, static_cast<std::size_t>(argc)}.subspan(1)) {
    if (argument.starts_with(chart_flag)) {
      chart.open(std::string{argument.substr(chart_flag.size())});
    }
    if (!argument.starts_with(chart_flag) || !chart) {
      std::cerr << "cannot use the argument " << argument << '\n';
      return 2;
    }
  }
  if (benchmark::RunSpecifiedBenchmarks() == 0) {
    return 2;
  }
  std::cout << '\n';
  bench::print_table(std::cout, bench::results());
  if (chart.is_open()) {
    bench::draw_chart(chart, bench::results());
  }
  return std::ranges::all_of(bench::results(), &bench::result::met) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 2;
}
