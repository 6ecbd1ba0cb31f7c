# Defines the target redis_plus_plus if that library is installed. It is optional: the benchmarks
# compare with it, and the tests run an adapter over it.
#
# Not find_package: its package file is a configure error beside Debian's hiredis.
find_path(REDLATCH_REDIS_PLUS_PLUS_INCLUDE_DIR sw/redis++/redis++.h)
find_library(REDLATCH_REDIS_PLUS_PLUS_LIBRARY redis++)
mark_as_advanced(REDLATCH_REDIS_PLUS_PLUS_INCLUDE_DIR REDLATCH_REDIS_PLUS_PLUS_LIBRARY)
if(REDLATCH_REDIS_PLUS_PLUS_INCLUDE_DIR AND REDLATCH_REDIS_PLUS_PLUS_LIBRARY
   AND NOT TARGET redis_plus_plus)
  add_library(redis_plus_plus INTERFACE IMPORTED GLOBAL)
  target_include_directories(redis_plus_plus INTERFACE ${REDLATCH_REDIS_PLUS_PLUS_INCLUDE_DIR})
  target_link_libraries(redis_plus_plus INTERFACE ${REDLATCH_REDIS_PLUS_PLUS_LIBRARY}
                                                  redlatch::hiredis)
endif()
