redlatch_add_test(
  kit
  SOURCES kit.cpp
  LIBRARIES redlatch::compiled redlatch::testing)
