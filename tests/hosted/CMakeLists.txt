redlatch_add_test(hosted_tests SOURCES hosted_tests.cpp names.cpp ../operations/clients.cpp)
target_compile_definitions(hosted_tests PRIVATE REDLATCH_DOCS="${PROJECT_SOURCE_DIR}/docs")
target_link_libraries(hosted_tests PRIVATE ${CMAKE_DL_LIBS})
if(REDLATCH_BUILD_EXAMPLES)
  target_compile_definitions(hosted_tests
                             PRIVATE EXAMPLE_PROGRAMS="$<TARGET_FILE_DIR:example_flash_sale>")
  add_dependencies(hosted_tests example_flash_sale)
endif()
