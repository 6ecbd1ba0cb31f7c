set(settings single cluster redlock)
list(TRANSFORM settings REPLACE ".+" "everywhere/*/\\0*")
redlatch_add_test(
  async_contract
  SOURCES async_client.cpp
  LIBRARIES redlatch::compiled lock_contract
  GROUPS ${settings}
  TIMEOUT 600)

redlatch_add_test(async_test SOURCES async_test.cpp)

find_path(REDLATCH_BOOST_INCLUDE_DIR boost/asio.hpp REQUIRED)
redlatch_add_test(asio_test SOURCES asio_test.cpp)
target_include_directories(asio_test SYSTEM PRIVATE ${REDLATCH_BOOST_INCLUDE_DIR})

find_path(REDLATCH_ASIO_INCLUDE_DIR asio.hpp REQUIRED)
redlatch_add_test(standalone_asio_test SOURCES standalone_asio_test.cpp)
target_include_directories(standalone_asio_test SYSTEM PRIVATE ${REDLATCH_ASIO_INCLUDE_DIR})
