# Gives the programs of this repository the standard headers precompiled, and GoogleTest too if they
# link it. The library's own headers are left out: they differ by the macros of each target.
#
# .ci/tidy also merges the sources of each program into one unit.

set(standard_headers
    algorithm array atomic charconv chrono condition_variable coroutine deque filesystem fstream
    functional future iomanip iostream list map memory mutex optional random set shared_mutex span
    sstream stop_token string system_error thread unordered_map variant vector)
list(TRANSFORM standard_headers REPLACE ".+" "<\\0>")

# Up to this many KiB GCC does not collect its garbage, which otherwise takes a tenth of its time.
target_compile_options(redlatch_strict
                       INTERFACE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1000000>)

function(redlatch_add_precompiled name)
  set(source ${PROJECT_BINARY_DIR}/precompiled.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE redlatch_strict Threads::Threads)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  # If ccache restores a header that records the times of its files, Clang refuses it.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

function(redlatch_speed_up directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    # clang-tidy applies a few checks only to the main file, so a lone source is not merged.
    get_target_property(sources ${target} SOURCES)
    if(NOT sources MATCHES ";")
      set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
    endif()

    get_target_property(libraries ${target} LINK_LIBRARIES)
    get_target_property(relocatable ${target} POSITION_INDEPENDENT_CODE)
    # A precompiled header fits only code that is compiled with the same flags.
    if(relocatable OR NOT redlatch_strict IN_LIST libraries)
      continue()
    elseif(libraries MATCHES "GTest::")
      target_precompile_headers(${target} REUSE_FROM redlatch_precompiled_gtest)
    else()
      target_precompile_headers(${target} REUSE_FROM redlatch_precompiled)
    endif()
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    redlatch_speed_up(${subdirectory})
  endforeach()
endfunction()

redlatch_add_precompiled(redlatch_precompiled ${standard_headers})
if(REDLATCH_BUILD_TESTS)
  find_package(GTest REQUIRED)
  redlatch_add_precompiled(redlatch_precompiled_gtest ${standard_headers} <gmock/gmock.h>
                           <gtest/gtest.h>)
  target_link_libraries(redlatch_precompiled_gtest PRIVATE GTest::gmock GTest::gtest)
endif()
get_directory_property(program_directories SUBDIRECTORIES)
foreach(directory IN LISTS program_directories)
  redlatch_speed_up(${directory})
endforeach()
