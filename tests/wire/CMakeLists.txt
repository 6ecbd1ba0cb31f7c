redlatch_add_test(wire_test SOURCES parsing_test.cpp server_test.cpp routing_test.cpp
                  GROUPS "wire_url.*:wire_reply.*:wire_routing.*" "wire_cluster.*")
target_link_libraries(wire_test PRIVATE ${CMAKE_DL_LIBS})
