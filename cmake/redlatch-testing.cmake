# Defines redlatch::testing: redlatch::core, and Lua 5.1 for the in-memory server of
# <redlatch/testing.hpp>. The source tree and the installed package both include this file.
#
# If Lua is missing, the target links a name that does not exist instead, which CMake reports only
# to those who use it.

if(NOT TARGET redlatch::testing)
  add_library(redlatch::testing INTERFACE IMPORTED GLOBAL)
  target_link_libraries(redlatch::testing INTERFACE redlatch::core)
  # Not find_package(Lua): its cache variables would be shared with a user's own, newer Lua.
  find_path(REDLATCH_LUA_INCLUDE_DIR lua.hpp PATH_SUFFIXES lua5.1 lua-5.1 lua51)
  find_library(REDLATCH_LUA_LIBRARY NAMES lua5.1 lua-5.1 lua51)
  mark_as_advanced(REDLATCH_LUA_INCLUDE_DIR REDLATCH_LUA_LIBRARY)
  if(REDLATCH_LUA_INCLUDE_DIR AND REDLATCH_LUA_LIBRARY)
    target_include_directories(redlatch::testing INTERFACE "${REDLATCH_LUA_INCLUDE_DIR}")
    target_link_libraries(redlatch::testing INTERFACE "${REDLATCH_LUA_LIBRARY}")
  else()
    target_link_libraries(redlatch::testing INTERFACE missing::install-Lua-5.1-for-redlatch-testing)
  endif()
endif()
