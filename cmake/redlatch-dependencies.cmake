# Defines redlatch::hiredis and redlatch::tls, which redlatch::redlatch links. The source tree and
# the installed package both include this file, so an installed package holds no path of the
# machine that installed it.
#
# A missing dependency is no error here, since redlatch::core needs neither. Its target links a
# name that does not exist instead, which CMake reports only to those who use it.

if(NOT TARGET redlatch::hiredis)
  add_library(redlatch::hiredis INTERFACE IMPORTED)
  if(TARGET hiredis::hiredis)
    # A program must have one hiredis: the layout of its replies differs between versions.
    target_link_libraries(redlatch::hiredis INTERFACE hiredis::hiredis)
  else()
    # Not find_package: 0.14 spells the package differently, defines no target and can fail the
    # configuration even when asked quietly.
    find_path(REDLATCH_HIREDIS_INCLUDE_DIR hiredis/hiredis.h HINTS ${hiredis_ROOT}
              PATH_SUFFIXES include)
    if(REDLATCH_HIREDIS_INCLUDE_DIR)
      # The library beside the headers is the one that matches them.
      get_filename_component(_redlatch_prefix "${REDLATCH_HIREDIS_INCLUDE_DIR}" DIRECTORY)
      find_library(REDLATCH_HIREDIS_LIBRARY hiredis HINTS "${_redlatch_prefix}"
                   PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib)
      unset(_redlatch_prefix)
    endif()
    mark_as_advanced(REDLATCH_HIREDIS_INCLUDE_DIR REDLATCH_HIREDIS_LIBRARY)
    if(REDLATCH_HIREDIS_INCLUDE_DIR AND REDLATCH_HIREDIS_LIBRARY)
      target_include_directories(redlatch::hiredis INTERFACE "${REDLATCH_HIREDIS_INCLUDE_DIR}")
      target_link_libraries(redlatch::hiredis INTERFACE "${REDLATCH_HIREDIS_LIBRARY}")
    else()
      message(STATUS "redlatch: hiredis was not found, so only redlatch::core can be used")
      target_link_libraries(redlatch::hiredis
                            INTERFACE missing::install-hiredis-or-link-only-redlatch-core)
    endif()
  endif()
endif()

if(NOT TARGET redlatch::tls)
  add_library(redlatch::tls INTERFACE IMPORTED)
  if(REDLATCH_TLS OR NOT DEFINED REDLATCH_TLS)
    find_package(OpenSSL 1.1.1 QUIET)
  endif()
  if(NOT DEFINED REDLATCH_TLS)
    option(REDLATCH_TLS "Support rediss:// URLs through OpenSSL" ${OPENSSL_FOUND})
  endif()
  if(REDLATCH_TLS AND OPENSSL_FOUND)
    target_compile_definitions(redlatch::tls INTERFACE REDLATCH_TLS)
    target_link_libraries(redlatch::tls INTERFACE OpenSSL::SSL OpenSSL::Crypto)
  elseif(REDLATCH_TLS)
    target_link_libraries(redlatch::tls INTERFACE missing::install-OpenSSL-or-set-REDLATCH_TLS-OFF)
  endif()
endif()
