# Settings for the programs of this repository: tests, examples, benchmarks and the command. None
# of them reaches a user's targets.

# Spelled out, so that clang-tidy reads the standard from compile_commands.json.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(REDLATCH_CCACHE ccache)
  mark_as_advanced(REDLATCH_CCACHE)
  if(REDLATCH_CCACHE)
    # Without this setting, ccache stores nothing that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${REDLATCH_CCACHE})
  endif()
endif()

# Every program links this for its warnings and sanitizers.
add_library(redlatch_strict INTERFACE)
target_compile_options(
  redlatch_strict INTERFACE -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow
                            -Wold-style-cast $<$<BOOL:${REDLATCH_WERROR}>:-Werror>)
# A precompiled header needs the same flags as its users, whether or not they link the library.
target_compile_options(redlatch_strict INTERFACE $<TARGET_PROPERTY:redlatch_core,INTERFACE_COMPILE_OPTIONS>)
if(REDLATCH_SANITIZE)
  target_compile_options(redlatch_strict INTERFACE -fsanitize=${REDLATCH_SANITIZE}
                                                   -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(redlatch_strict INTERFACE -fsanitize=${REDLATCH_SANITIZE})
endif()

if(NOT TARGET redlatch_compiled)
  message(FATAL_ERROR "redlatch's own programs need hiredis and, unless REDLATCH_TLS is off, OpenSSL")
endif()
# The engine's target is made before these settings are known, so it is given them here.
target_link_libraries(redlatch_compiled PRIVATE redlatch_strict)
set_target_properties(
  redlatch_compiled PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF UNITY_BUILD OFF
                               CXX_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")
