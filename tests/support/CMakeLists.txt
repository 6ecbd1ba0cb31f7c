# Real servers, child processes and a faulty network, for tests, examples and benchmarks. It uses
# neither redlatch nor GoogleTest. Its headers are included as "support/NAME.hpp".
add_library(
  redlatch_support STATIC
  admin.cpp
  certificates.cpp
  command_proxy.cpp
  deployment.cpp
  deployment_cluster.cpp
  deployment_sentinel.cpp
  files.cpp
  net.cpp
  process.cpp
  proxy.cpp
  server.cpp)
target_include_directories(redlatch_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlatch_support PUBLIC Threads::Threads PRIVATE redlatch::hiredis
                                                                       redlatch_strict)
