redlatch_add_test(net_test SOURCES parsing_test.cpp server_test.cpp threaded_test.cpp dns_test.cpp routing_test.cpp
                                   ordering_test.cpp
                  GROUPS "net_url.*:net_reply.*:net_routing.*" "net_cluster.*")
target_link_libraries(net_test PRIVATE ${CMAKE_DL_LIBS})
