// Runs the scenarios and prints their table. bench/run lists the arguments.

#include <algorithm>
#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "results.hpp"

namespace {

bool is_in_a_name(std::string_view part) {
  return std::ranges::any_of(bench::scenario_names(), [part](const std::string& name) {
    return name.find(part) != std::string::npos;
  });
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  constexpr std::string_view chart_flag = "--chart=";
  std::ofstream chart;
  std::string filter = benchmark::GetBenchmarkFilter();
  for (const std::string_view argument :
       std::span{argv, static_cast<std::size_t>(argc)}.subspan(1)) {
    if (argument == "--list") {
      std::ranges::copy(bench::scenario_names(),
                        std::ostream_iterator<std::string>{std::cout, "\n"});
      return 0;
    }
    if (argument.starts_with(chart_flag)) {
      chart.open(std::string{argument.substr(chart_flag.size())});
      if (!chart) {
        throw std::runtime_error{"cannot write the file of " + std::string{argument}};
      }
    } else if (argument == "--all" || is_in_a_name(argument)) {
      filter.append(filter.empty() ? "" : "|").append(argument == "--all" ? "." : argument);
    } else {
      throw std::invalid_argument{"no option or scenario is named '" + std::string{argument} +
                                  "'; see --list"};
    }
  }
  if (benchmark::RunSpecifiedBenchmarks(filter.empty() ? "-^long_" : filter) == 0) {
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
