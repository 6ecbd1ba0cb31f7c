# Each folder of tests is compiled as one unit, by the file of its name.
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(FILTER parts EXCLUDE REGEX "^harness/")
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  file(STRINGS ${folder}.cpp included REGEX "locks/${part}")
  if(NOT included)
    message(FATAL_ERROR "tests/locks/${folder}.cpp must include ${part}")
  endif()
endforeach()

# The contract knows no connection, so every program links the same object.
add_library(lock_contract OBJECT contract.cpp)
target_link_libraries(lock_contract PRIVATE redlatch::core redlatch_support redlatch_strict
                                            GTest::gtest)

set(settings single replicated sentinel cluster redlock)
if(REDLATCH_TLS)
  list(APPEND settings tls)
endif()
list(TRANSFORM settings REPLACE ".+" "everywhere/*/\\0*")
redlatch_add_test(
  locks
  SOURCES harness/test_client.cpp kinds.cpp calls.cpp faults.cpp deployments.cpp processes.cpp
  LIBRARIES redlatch::compiled lock_contract
  # The last shares nothing, but is long enough to be worth starting first.
  GROUPS ${settings} "watchdog.many_cycles*"
  TIMEOUT 600)

function(redlatch_add_adapter_test name)
  redlatch_add_test(
    ${name}
    SOURCES harness/adapter_client.cpp
    LIBRARIES redlatch::compiled lock_contract ${ARGN}
    GROUPS "everywhere/*"
    TIMEOUT 600)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
endfunction()

redlatch_add_adapter_test(locks_on_blocking_hiredis redlatch::hiredis)

include(${PROJECT_SOURCE_DIR}/cmake/redis-plus-plus.cmake)
if(TARGET redis_plus_plus)
  redlatch_add_adapter_test(locks_on_redis_plus_plus redis_plus_plus)
  target_compile_definitions(locks_on_redis_plus_plus PRIVATE REDLATCH_TEST_REDIS_PLUS_PLUS)
endif()
