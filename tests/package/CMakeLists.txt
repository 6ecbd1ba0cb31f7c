# One plugin is linked to the test. The other exports only its own names, and the test loads it.
foreach(name hidden_plugin sealed_plugin)
  add_library(${name} SHARED plugin.cpp)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_libraries(${name} PRIVATE redlatch::core redlatch_strict)
endforeach()
set_target_properties(sealed_plugin PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_options(sealed_plugin PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin.map)
redlatch_add_test(errors_test SOURCES errors_test.cpp
                  LIBRARIES redlatch::core hidden_plugin ${CMAKE_DL_LIBS})
target_compile_definitions(errors_test PRIVATE SEALED_PLUGIN="$<TARGET_FILE:sealed_plugin>")
add_dependencies(errors_test sealed_plugin)

# The other tests compile programs of their own, which a sanitizer would not see.
if(REDLATCH_SANITIZE)
  return()
endif()

redlatch_add_test(package_test SOURCES package_test.cpp LIBRARIES Threads::Threads
                  LEAVE_OUT "more_packages.*" TIMEOUT 600)
# The programs outside the tree are built with the same tools and libraries as this one.
list(JOIN CMAKE_PREFIX_PATH ":" prefixes)
target_compile_definitions(
  package_test
  PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}" CMAKE_PROGRAM="${CMAKE_COMMAND}"
          GENERATOR="${CMAKE_GENERATOR}" COMPILER="${CMAKE_CXX_COMPILER}" PREFIXES="${prefixes}"
          COMPILER_FLAGS="${CMAKE_CXX_FLAGS}" LINKER_FLAGS="${CMAKE_EXE_LINKER_FLAGS}"
          LUA_INCLUDE_DIR="${REDLATCH_LUA_INCLUDE_DIR}" LUA_LIBRARY="${REDLATCH_LUA_LIBRARY}"
          VERSION="${PROJECT_VERSION}")

set(includes $<TARGET_PROPERTY:redlatch,INTERFACE_INCLUDE_DIRECTORIES>)
separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
set(compile ${CMAKE_CXX_COMPILER} -std=c++20 ${flags} $<$<BOOL:${REDLATCH_PORTABLE}>:-DREDLATCH_PORTABLE>
            "-I$<JOIN:${includes},$<SEMICOLON>-I>"
            -I${REDLATCH_LUA_INCLUDE_DIR} $<$<BOOL:${REDLATCH_TLS}>:-DREDLATCH_TLS>)
add_test(NAME package.docs_compile COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_docs ${compile}
         COMMAND_EXPAND_LISTS)
add_test(NAME package.headers_compile COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_headers ${compile}
         COMMAND_EXPAND_LISTS)
set_tests_properties(package.docs_compile package.headers_compile PROPERTIES TIMEOUT 600 COST 200)
