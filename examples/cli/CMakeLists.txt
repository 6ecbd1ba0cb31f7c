add_executable(redlatch_cli arguments.cpp holds.cpp job.cpp main.cpp output.cpp run.cpp signals.cpp)
set_target_properties(redlatch_cli PROPERTIES OUTPUT_NAME redlatch)
target_compile_definitions(redlatch_cli PRIVATE REDLATCH_CLI_VERSION="${PROJECT_VERSION}")
target_link_libraries(redlatch_cli PRIVATE redlatch::compiled redlatch_strict)

if(REDLATCH_BUILD_CLI AND REDLATCH_INSTALL)
  install(TARGETS redlatch_cli)
endif()
