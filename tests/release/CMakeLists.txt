# Guards the last release: its names still compile, and its processes work beside ours.
set(REDLATCH_RELEASED_COMMIT b8a1c52679cb2689d630cafba826c2b0dc3a79a9
    CACHE STRING "The release that the tests run beside this code; empty for none")

add_executable(release_peer peer.cpp)
target_link_libraries(release_peer PRIVATE redlatch::compiled redlatch_strict)

redlatch_add_test(release_test SOURCES names_test.cpp mixed_test.cpp
                  GROUPS "*/mixed_versions.*/single_*" "*/mixed_versions.*/cluster_*" TIMEOUT 300)
target_compile_definitions(release_test PRIVATE NEW_PEER="$<TARGET_FILE:release_peer>")
add_dependencies(release_test release_peer)

# The same peer, built from the release's headers if git's history has them.
set(released ${CMAKE_CURRENT_BINARY_DIR}/released-${REDLATCH_RELEASED_COMMIT})
if(REDLATCH_RELEASED_COMMIT AND NOT EXISTS ${released})
  execute_process(COMMAND git archive --output=${released}.tar ${REDLATCH_RELEASED_COMMIT} include
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE failed ERROR_QUIET)
  if(NOT failed)
    file(ARCHIVE_EXTRACT INPUT ${released}.tar DESTINATION ${released})
  endif()
endif()
if(EXISTS ${released})
  add_executable(release_old_peer peer.cpp)
  target_compile_features(release_old_peer PRIVATE cxx_std_20)
  target_include_directories(release_old_peer BEFORE PRIVATE ${released}/include)
  target_link_libraries(release_old_peer PRIVATE redlatch::hiredis Threads::Threads)
  set_target_properties(release_old_peer PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(release_test PRIVATE OLD_PEER="$<TARGET_FILE:release_old_peer>")
  add_dependencies(release_test release_old_peer)
else()
  target_compile_definitions(release_test PRIVATE OLD_PEER="")
endif()
