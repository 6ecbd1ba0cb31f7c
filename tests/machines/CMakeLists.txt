redlatch_add_test(
  machines
  SOURCES machines.cpp
  LIBRARIES redlatch::testing
  GROUPS "*"
  TIMEOUT 600)
