# The same tests for each back end, so that the portable one runs in every build.
redlatch_add_test(os_test SOURCES os_test.cpp LIBRARIES redlatch::core)
if(NOT REDLATCH_PORTABLE)
  redlatch_add_test(os_portable_test SOURCES os_test.cpp LIBRARIES redlatch::core GROUPS "*")
  target_compile_definitions(os_portable_test PRIVATE REDLATCH_PORTABLE)
endif()
