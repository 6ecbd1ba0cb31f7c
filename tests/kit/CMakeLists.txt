redlatch_add_test(
  kit
  SOURCES kit.cpp
  LIBRARIES redlatch::compiled redlatch::testing lock_contract
  GROUPS "everywhere/*"
  TIMEOUT 600)

# The manual's first example is a test, so it runs here as it is printed there.
set(manual ${PROJECT_SOURCE_DIR}/docs/testing.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT manual_example.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)
target_include_directories(kit SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
