# Installs the headers, the CMake package and the pkg-config file. All of them refer to each other
# by relative paths, so the prefix can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/redlatch)
install(DIRECTORY include/redlatch DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/redlatch)
install(TARGETS redlatch redlatch_core EXPORT redlatch-targets)
install(EXPORT redlatch-targets NAMESPACE redlatch:: DESTINATION ${package_dir})

configure_package_config_file(cmake/redlatch-config.cmake.in redlatch-config.cmake
                              INSTALL_DESTINATION ${package_dir} NO_SET_AND_CHECK_MACRO)
# A program written for one release keeps working with every later one.
write_basic_package_version_file(redlatch-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/redlatch-config.cmake
              ${PROJECT_BINARY_DIR}/redlatch-config-version.cmake
              cmake/redlatch-compiled.cmake
              cmake/redlatch-dependencies.cmake
              cmake/redlatch-testing.cmake
        DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY
           ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig OUTPUT_VARIABLE pc_to_prefix)
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
set(pc_requires "hiredis >= 0.14")
set(pc_definitions "")
if(REDLATCH_TLS)
  string(APPEND pc_requires ", openssl >= 1.1.1")
  set(pc_definitions " -DREDLATCH_TLS")
endif()
if(REDLATCH_PORTABLE)
  string(APPEND pc_definitions " -DREDLATCH_PORTABLE")
endif()
configure_file(cmake/redlatch.pc.in redlatch.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/redlatch.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
