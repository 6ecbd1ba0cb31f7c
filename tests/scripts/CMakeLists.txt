redlatch_add_test(scripts_test SOURCES scripts_test.cpp LIBRARIES redlatch::core)
target_compile_definitions(scripts_test PRIVATE INCLUDE_DIR="${PROJECT_SOURCE_DIR}/include")
