find_package(GTest REQUIRED)
include(GoogleTest)

# redlatch_add_test(NAME SOURCES file... [LIBRARIES target...] [GROUPS filter...]
#                   [LEAVE_OUT filter...] [TIMEOUT seconds])
#
# Adds a GoogleTest program that links the test support, GoogleMock's matchers and LIBRARIES
# (by default redlatch::compiled).
#
# CTest runs each test in a process of its own. The tests that match one of GROUPS, each a
# --gtest_filter with no negative part, run together in one process instead, so that they can share
# a deployment. CTest does not run those that match LEAVE_OUT. TIMEOUT (120) is for one process.
function(redlatch_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "SOURCES;LIBRARIES;GROUPS;LEAVE_OUT")
  if(NOT arg_LIBRARIES)
    set(arg_LIBRARIES redlatch::compiled)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} redlatch_support redlatch_strict
                                        GTest::gmock GTest::gtest_main)

  foreach(filter IN LISTS arg_GROUPS)
    string(REGEX REPLACE "[^A-Za-z0-9_]+" "." group "${name}.${filter}")
    string(REGEX REPLACE "\\.$" "" group "${group}")
    add_test(NAME ${group} COMMAND ${name} --gtest_filter=${filter})
    # Groups are the longest tests, so they start first. One that matches nothing is a mistake.
    set_tests_properties(${group} PROPERTIES TIMEOUT ${arg_TIMEOUT} COST 100
                                             FAIL_REGULAR_EXPRESSION "Running 0 tests")
  endforeach()
  string(JOIN ":" others ${arg_GROUPS} ${arg_LEAVE_OUT})
  gtest_discover_tests(${name} TEST_FILTER "*-${others}" NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT ${arg_TIMEOUT})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(REMOVE_ITEM suites support/CMakeLists.txt) # The examples and benchmarks need it without tests.
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
