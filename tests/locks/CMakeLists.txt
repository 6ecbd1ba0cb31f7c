# Each folder is compiled as one unit, since the headers cost more than the tests in any one file.
function(redlatch_lock_sources result)
  set(all)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
    list(APPEND all ${sources})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

# The contract knows no connection, so every program links the same objects.
redlatch_lock_sources(contract contract)
add_library(lock_contract OBJECT ${contract})
target_link_libraries(lock_contract PRIVATE redlatch::core redlatch_support redlatch_strict
                                            GTest::gtest)

set(settings single replicated sentinel cluster redlock)
if(REDLATCH_TLS)
  list(APPEND settings tls)
endif()
list(TRANSFORM settings REPLACE ".+" "everywhere/*/\\0*")
redlatch_lock_sources(behaviour kinds calls faults deployments processes)
redlatch_add_test(
  locks
  SOURCES harness/test_client.cpp harness/settings.cpp ${behaviour}
  LIBRARIES redlatch::redlatch lock_contract
  GROUPS ${settings}
  TIMEOUT 300)
set_source_files_properties(harness/settings.cpp PROPERTIES UNITY_GROUP processes)
set_target_properties(lock_contract locks PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

function(redlatch_add_adapter_test name)
  redlatch_add_test(
    ${name}
    SOURCES harness/adapter_client.cpp
    LIBRARIES redlatch::core lock_contract ${ARGN}
    GROUPS "everywhere/*"
    TIMEOUT 300)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
endfunction()

redlatch_add_adapter_test(locks_on_blocking_hiredis redlatch::hiredis)

include(${PROJECT_SOURCE_DIR}/cmake/redis-plus-plus.cmake)
if(TARGET redis_plus_plus)
  redlatch_add_adapter_test(locks_on_redis_plus_plus redis_plus_plus)
  target_compile_definitions(locks_on_redis_plus_plus PRIVATE REDLATCH_TEST_REDIS_PLUS_PLUS)
endif()
