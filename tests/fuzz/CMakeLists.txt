# `run` links these with libFuzzer. Here they are only compiled, so that they keep up with the code.
add_library(fuzz_targets OBJECT reply.cpp routing.cpp url.cpp)
target_link_libraries(fuzz_targets PRIVATE redlatch::redlatch redlatch_strict)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD OFF) # Each has the same entry point.
