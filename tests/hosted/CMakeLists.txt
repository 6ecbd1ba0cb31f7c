redlatch_add_test(hosted_tests SOURCES hosted_tests.cpp names.cpp ../operations/clients.cpp
                  LEAVE_OUT "tls_at_exit.*")
target_compile_definitions(hosted_tests PRIVATE REDLATCH_DOCS="${PROJECT_SOURCE_DIR}/docs")
target_link_libraries(hosted_tests PRIVATE ${CMAKE_DL_LIBS})
if(REDLATCH_BUILD_EXAMPLES)
  target_compile_definitions(hosted_tests
                             PRIVATE EXAMPLE_PROGRAMS="$<TARGET_FILE_DIR:example_flash_sale>")
  add_dependencies(hosted_tests example_flash_sale)
endif()

if(REDLATCH_TLS)
  # The suppressions name functions inside OpenSSL, which only the slow unwinder finds.
  set(suppressions ${CMAKE_CURRENT_SOURCE_DIR}/openssl_threads.supp)
  gtest_discover_tests(
    hosted_tests TEST_FILTER "tls_at_exit.*" DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 120 ENVIRONMENT "LSAN_OPTIONS=fast_unwind_on_malloc=0:suppressions=${suppressions}")
endif()
