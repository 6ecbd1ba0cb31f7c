redlatch_add_test(package_test SOURCES package_test.cpp LIBRARIES Threads::Threads TIMEOUT 600)
# The programs outside the tree are built with the same tools and libraries as this one.
list(JOIN CMAKE_PREFIX_PATH ":" prefixes)
target_compile_definitions(
  package_test
  PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}" CMAKE_PROGRAM="${CMAKE_COMMAND}"
          GENERATOR="${CMAKE_GENERATOR}" COMPILER="${CMAKE_CXX_COMPILER}" PREFIXES="${prefixes}"
          LINKER_FLAGS="${CMAKE_EXE_LINKER_FLAGS}" VERSION="${PROJECT_VERSION}")

set(includes $<TARGET_PROPERTY:redlatch,INTERFACE_INCLUDE_DIRECTORIES>)
set(compile ${CMAKE_CXX_COMPILER} -std=c++20 "-I$<JOIN:${includes},$<SEMICOLON>-I>"
            $<$<BOOL:${REDLATCH_TLS}>:-DREDLATCH_TLS>)
foreach(check docs headers)
  add_test(NAME package.${check}_compile COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_${check}
                                                 ${compile} COMMAND_EXPAND_LISTS)
  set_tests_properties(package.${check}_compile PROPERTIES TIMEOUT 1200 COST 200)
endforeach()
