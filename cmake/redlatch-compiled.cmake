# Defines redlatch::compiled: the interface of redlatch::redlatch, with the engine compiled once. The
# source tree and the installed package both include this file, so the engine is built with the
# user's compiler and flags, and only if something links it.

if(NOT TARGET redlatch::compiled)
  set(_redlatch_source "${CMAKE_CURRENT_BINARY_DIR}/redlatch_compiled.cpp")
  file(CONFIGURE OUTPUT "${_redlatch_source}" CONTENT "#include <redlatch/src.hpp>\n")
  add_library(redlatch_compiled STATIC EXCLUDE_FROM_ALL "${_redlatch_source}")
  add_library(redlatch::compiled ALIAS redlatch_compiled)
  set_target_properties(redlatch_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(redlatch_compiled PUBLIC REDLATCH_COMPILED)
  target_link_libraries(redlatch_compiled PUBLIC redlatch::redlatch)
  unset(_redlatch_source)
endif()
