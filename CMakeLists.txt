cmake_minimum_required(VERSION 3.21)
project(
  redlatch
  VERSION 0.2.0
  DESCRIPTION "Distributed locks on Redis for C++20"
  LANGUAGES CXX)

option(REDLATCH_INSTALL "Install the headers and the package files" ${PROJECT_IS_TOP_LEVEL})
option(REDLATCH_PORTABLE "On Linux too, use only the POSIX calls that other systems have" OFF)
option(REDLATCH_BUILD_CLI "Build and install the redlatch command" OFF)
option(REDLATCH_BUILD_EXAMPLES "Build the examples" OFF)
option(REDLATCH_BUILD_TESTS "Build the tests (needs GoogleTest)" OFF)
option(REDLATCH_BUILD_BENCH "Build the benchmarks (needs Google Benchmark)" OFF)
option(REDLATCH_WERROR "Treat warnings in redlatch's own programs as errors" OFF)
set(REDLATCH_SANITIZE "" CACHE STRING "Sanitizers for redlatch's own programs, such as thread")

include(GNUInstallDirs)
find_package(Threads REQUIRED)
include(cmake/redlatch-dependencies.cmake)

add_library(redlatch_core INTERFACE)
add_library(redlatch::core ALIAS redlatch_core)
set_target_properties(redlatch_core PROPERTIES EXPORT_NAME core)
target_compile_features(redlatch_core INTERFACE cxx_std_20)
target_include_directories(redlatch_core INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(redlatch_core INTERFACE Threads::Threads)
if(REDLATCH_PORTABLE)
  target_compile_definitions(redlatch_core INTERFACE REDLATCH_PORTABLE)
endif()
# Before version 20, libc++ has std::stop_token only with this flag. libstdc++ ignores it.
set(old_clang
    "$<AND:$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,20>>")
target_compile_options(redlatch_core INTERFACE $<${old_clang}:-fexperimental-library>)

add_library(redlatch INTERFACE)
add_library(redlatch::redlatch ALIAS redlatch)
target_link_libraries(redlatch INTERFACE redlatch::core redlatch::hiredis redlatch::tls)

include(cmake/redlatch-compiled.cmake)
include(cmake/redlatch-testing.cmake)

if(REDLATCH_INSTALL)
  include(cmake/install.cmake)
endif()

if(NOT (REDLATCH_BUILD_CLI OR REDLATCH_BUILD_EXAMPLES OR REDLATCH_BUILD_TESTS OR REDLATCH_BUILD_BENCH))
  return()
endif()

include(cmake/programs.cmake)
if(REDLATCH_BUILD_TESTS)
  enable_testing()
endif()
if(REDLATCH_BUILD_EXAMPLES OR REDLATCH_BUILD_TESTS OR REDLATCH_BUILD_BENCH)
  add_subdirectory(tests/support)
endif()
if(REDLATCH_BUILD_CLI OR REDLATCH_BUILD_TESTS)
  add_subdirectory(examples/cli)
endif()
if(REDLATCH_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(REDLATCH_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(REDLATCH_BUILD_BENCH)
  add_subdirectory(bench)
endif()
include(cmake/build-speed.cmake)
