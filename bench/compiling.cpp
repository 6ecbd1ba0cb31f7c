// What the headers cost a build.

#include "measure.hpp"
#include "results.hpp"

namespace bench {
namespace {

work compile(const std::string& file) {
  return [file] {
    const auto run = redlatch::test::run_program(
        {REDLATCH_BENCH_COMPILER, "-std=c++20", "-c", "-o", "/dev/null", "-I",
         std::string{REDLATCH_BENCH_ROOT} + "/include", "-idirafter", REDLATCH_BENCH_HIREDIS,
         std::string{REDLATCH_BENCH_ROOT} + "/bench/compile/" + file});
    if (run.status != 0) {
      throw std::runtime_error{run.errors};
    }
  };
}

void compiling(benchmark::State& state) {
  while (state.KeepRunning()) {
    const auto us =
        times({compile("standard.cpp"), compile("takes_a_lock.cpp"), compile("makes_a_client.cpp")},
              3, 1);
    record(state, "lock",
           {"Compiling a file that takes a lock, against 5 standard headers", us[1] / 1e6, "s",
            us[0] / 1e6, at_most(3)});
    record(state, "client",
           {"The same if it also makes the client", us[2] / 1e6, "s", us[0] / 1e6});
  }
}
SCENARIO(compiling);

}  // namespace
}  // namespace bench
