redlatch_add_test(cli_test SOURCES check_test.cpp once_test.cpp operator_test.cpp run_test.cpp
                                   terminal_test.cpp LIBRARIES Threads::Threads)
target_compile_definitions(cli_test PRIVATE REDLATCH_CLI="$<TARGET_FILE:redlatch_cli>")
add_dependencies(cli_test redlatch_cli)
