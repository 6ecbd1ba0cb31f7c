// What the headers cost a build.

#include <sys/resource.h>

#include "measure.hpp"
#include "results.hpp"

namespace bench {
namespace {

double cpu_seconds_of_children() {
  rusage used{};
  redlatch::test::check_errno(::getrusage(RUSAGE_CHILDREN, &used) == 0, "getrusage");
  return static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
         (static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6);
}

// Gives the seconds of CPU time that it takes.
std::function<double()> compile(const std::string& file,
                                const char* macro = "-UREDLATCH_COMPILED") {
  return [file, macro] {
    const double before = cpu_seconds_of_children();
    const auto run = redlatch::test::run_program(
        {REDLATCH_BENCH_COMPILER, "-std=c++20", macro, "-c", "-o", "/dev/null", "-I",
         std::string{REDLATCH_BENCH_ROOT} + "/include", "-idirafter", REDLATCH_BENCH_HIREDIS,
         std::string{REDLATCH_BENCH_ROOT} + "/bench/compile/" + file});
    if (run.status != 0) {
      throw std::runtime_error{run.errors};
    }
    return cpu_seconds_of_children() - before;
  };
}

void compiling(benchmark::State& state) {
  while (state.KeepRunning()) {
    const auto seconds = median_round({compile("makes_a_client.cpp", "-DREDLATCH_COMPILED"),
                                       compile("standard.cpp"), compile("takes_a_lock.cpp")},
                                      7);
    record(state, "lock",
           {"Compiling a file that takes a lock, against 5 standard headers", seconds[2], "s",
            seconds[1], at_most(3)});
    record(state, "compiled",
           {"The same if it also makes the client, with redlatch::compiled", seconds[0], "s",
            seconds[1], at_most(2)});
    record(state, "header_only",
           {"The same, header-only", compile("makes_a_client.cpp")(), "s", seconds[1]});
  }
}
SCENARIO(compiling);

}  // namespace
}  // namespace bench
