# Preloaded into a server, so it must not need a sanitizer's runtime.
add_library(clock_ahead MODULE clock_ahead.cpp)
if(NOT REDLATCH_SANITIZE)
  target_link_libraries(clock_ahead PRIVATE redlatch_strict)
endif()

# Every file in subjects/ is compiled as part of one unit.
file(GLOB subjects CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} subjects/*.cpp)
foreach(subject IN LISTS subjects)
  file(STRINGS promises.cpp included REGEX "promises/${subject}")
  if(NOT included)
    message(FATAL_ERROR "tests/promises/promises.cpp must include ${subject}")
  endif()
endforeach()

redlatch_add_test(promises SOURCES promises.cpp ../locks/harness/test_client.cpp)
target_compile_definitions(promises PRIVATE REDLATCH_CLOCK_AHEAD="$<TARGET_FILE:clock_ahead>")
add_dependencies(promises clock_ahead)
