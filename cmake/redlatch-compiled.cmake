# Defines redlatch::compiled: the interface of redlatch::redlatch, with the engine compiled once. The
# source tree and the installed package both include this file, so the engine is built with the
# user's compiler and flags, and only if something links it.

function(_redlatch_add_compiled)
  # Imported, so that a user's library that links it can be exported in turn.
  add_library(redlatch::compiled INTERFACE IMPORTED GLOBAL)
  target_link_libraries(redlatch::compiled INTERFACE redlatch::redlatch)

  # If a library links a missing dependency, CMake fails even though nobody uses that library.
  foreach(dependency redlatch::hiredis redlatch::tls)
    get_target_property(libraries ${dependency} INTERFACE_LINK_LIBRARIES)
    if(libraries MATCHES "^missing::")
      return()
    endif()
  endforeach()

  set(source "${CMAKE_CURRENT_BINARY_DIR}/redlatch_compiled.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include <redlatch/src.hpp>\n")
  add_library(redlatch_compiled STATIC EXCLUDE_FROM_ALL "${source}")
  set_target_properties(redlatch_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(redlatch_compiled PUBLIC REDLATCH_COMPILED)
  target_link_libraries(redlatch_compiled PUBLIC redlatch::redlatch)
  target_link_libraries(redlatch::compiled INTERFACE redlatch_compiled)
endfunction()

if(NOT TARGET redlatch::compiled)
  _redlatch_add_compiled()
endif()
