// What the headers cost a build.

#include "measure.hpp"
#include "results.hpp"

namespace bench {
namespace {

// Gives the seconds that it takes.
std::function<double()> compile(const std::string& file) {
  return [file] {
    const auto start = clock::now();
    const auto run = redlatch::test::run_program(
        {REDLATCH_BENCH_COMPILER, "-std=c++20", "-c", "-o", "/dev/null", "-I",
         std::string{REDLATCH_BENCH_ROOT} + "/include", "-idirafter", REDLATCH_BENCH_HIREDIS,
         std::string{REDLATCH_BENCH_ROOT} + "/bench/compile/" + file});
    if (run.status != 0) {
      throw std::runtime_error{run.errors};
    }
    return microseconds(clock::now() - start) / 1e6;
  };
}

void compiling(benchmark::State& state) {
  while (state.KeepRunning()) {
    const auto seconds = median_round({compile("standard.cpp"), compile("takes_a_lock.cpp")}, 5);
    record(state, "lock",
           {"Compiling a file that takes a lock, against 5 standard headers", seconds[1], "s",
            seconds[0], at_most(3)});
    record(
        state, "client",
        {"The same if it also makes the client", compile("makes_a_client.cpp")(), "s", seconds[0]});
  }
}
SCENARIO(compiling);

}  // namespace
}  // namespace bench
