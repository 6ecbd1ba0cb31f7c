# The simulator has one thread, so ThreadSanitizer would only make it slow.
if(REDLATCH_SANITIZE STREQUAL "thread")
  return()
endif()

# The engine is a file of its own, so that tests/sim/plant can link another one to the rest.
add_library(simulation STATIC main.cpp)
target_include_directories(simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulation PUBLIC redlatch::testing redlatch_strict)
add_executable(simulator engine.cpp)
target_link_libraries(simulator PRIVATE simulation)

# Without optimization, these take about a minute in all.
foreach(first 1 1001)
  add_test(NAME simulation.seeds_from_${first} COMMAND simulator --seed ${first} --seeds 40)
  set_tests_properties(simulation.seeds_from_${first} PROPERTIES TIMEOUT 900 COST 100)
endforeach()
add_test(NAME simulation.replays COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_replay
                                         $<TARGET_FILE:simulator>)
