set(settings single replicated sentinel cluster no_scripts sharded_no_scripts kit own_connection)
list(TRANSFORM settings REPLACE ".+" "everywhere/*/\\0")
redlatch_add_test(
  jobs
  SOURCES jobs.cpp
  LIBRARIES redlatch::compiled redlatch::testing redlatch::hiredis
  GROUPS ${settings} "bad_commands.*" "in_the_kit.*")
target_include_directories(jobs PRIVATE ${PROJECT_SOURCE_DIR}/examples)
