redlatch_add_test(
  core_tests
  SOURCES background_releases_test.cpp block_cache_test.cpp callbacks_test.cpp keys_test.cpp
          poll_policy_test.cpp spare_commands_test.cpp text_test.cpp time_test.cpp votes_test.cpp
  LIBRARIES redlatch::core)
