redlatch_add_test(
  operations_tests
  SOURCES clients.cpp inspection_test.cpp observing_test.cpp other_clients_test.cpp
          restricted_test.cpp stored_format_test.cpp usage_test.cpp
  GROUPS "*/inspection.*/single" "*/inspection.*/sentinel" "*/inspection.*/cluster"
         "*/inspection.*/redlock")
target_compile_definitions(operations_tests PRIVATE REDLATCH_DOCS="${PROJECT_SOURCE_DIR}/docs")
