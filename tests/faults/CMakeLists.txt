add_library(redlatch_fault_checker STATIC checker.cpp)
target_link_libraries(redlatch_fault_checker PUBLIC redlatch::core redlatch_support redlatch_strict)

add_library(redlatch_fault_clients STATIC clients.cpp)
target_link_libraries(redlatch_fault_clients PUBLIC redlatch::compiled redlatch_support
                                                    redlatch_strict)

add_executable(fault_worker worker.cpp)
target_link_libraries(fault_worker PRIVATE redlatch_fault_clients ${CMAKE_DL_LIBS})

add_executable(fault_runner faults.cpp runner.cpp)
target_link_libraries(fault_runner PRIVATE redlatch_fault_checker)
target_compile_definitions(fault_runner PRIVATE REDLATCH_FAULT_WORKER="$<TARGET_FILE:fault_worker>")
add_dependencies(fault_runner fault_worker)

# One round each, in which every fault strikes. They are long, so they start first. A round has
# dozens of threads and timeouts of 400 ms. With six rounds on two cores, every request can time out.
foreach(deployment single tls replicas sentinel sentinel_wait cluster cluster_wait redlock
                   no_scripts cluster_no_scripts)
  add_test(NAME faults.${deployment} COMMAND fault_runner --deployment ${deployment} --seed 1
                                             --gap 500 --holds 0 --faults 0)
  set_tests_properties(faults.${deployment} PROPERTIES TIMEOUT 300 COST 200 PROCESSORS 3)
endforeach()

redlatch_add_test(
  fault_tests
  SOURCES broken_locks_test.cpp checker_test.cpp regressions_test.cpp
  LIBRARIES redlatch_fault_checker redlatch_fault_clients)
