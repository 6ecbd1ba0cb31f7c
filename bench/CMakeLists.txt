find_package(benchmark REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/redis-plus-plus.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Scenarios run in the order of the files, and those in memory.cpp must be first.
list(FILTER sources EXCLUDE REGEX "/memory\\.cpp$")
add_executable(redlatch_bench memory.cpp ${sources})
target_link_libraries(redlatch_bench PRIVATE redlatch::compiled redlatch_support redlatch_strict
                                             benchmark::benchmark)
target_compile_definitions(
  redlatch_bench
  PRIVATE REDLATCH_BENCH_COMPILER="${CMAKE_CXX_COMPILER}" REDLATCH_BENCH_ROOT="${PROJECT_SOURCE_DIR}"
          REDLATCH_BENCH_HIREDIS="${REDLATCH_HIREDIS_INCLUDE_DIR}")
if(TARGET redis_plus_plus)
  target_link_libraries(redlatch_bench PRIVATE redis_plus_plus)
  target_compile_definitions(redlatch_bench PRIVATE REDLATCH_BENCH_PEER)
endif()

# The benchmark compiles these itself. The target only shows them to clang-tidy.
add_library(redlatch_bench_compile OBJECT EXCLUDE_FROM_ALL compile/makes_a_client.cpp
                                          compile/standard.cpp compile/takes_a_lock.cpp)
target_link_libraries(redlatch_bench_compile PRIVATE redlatch::compiled)
set_target_properties(redlatch_bench_compile PROPERTIES UNITY_BUILD OFF)
