// Standalone Asio shares all its code with Boost.Asio, which has the full tests.

#ifdef __clang__  // Asio 1.22 does not see that Clang has coroutines.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1
#endif

// clang-format off: Asio must come before the header that adapts to it, and needs <utility>.
#include <utility>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/use_awaitable.hpp>
#include <redlatch/asio.hpp>
// clang-format on

#include "async/fixture.hpp"

// NOLINTBEGIN(clang-analyzer-core.CallAndMessage): the analyzer does not know coroutine frames
namespace redlatch::test {
namespace {

struct standalone_asio : two_clients {
  asio::awaitable<void> sell() {
    lease held = co_await stock.async_acquire()(asio::use_awaitable);
    const release_result result = co_await held.async_release()(asio::use_awaitable);
    sold += result == release_result::released ? 1 : 0;
  }

  int sold = 0;
};

TEST_F(standalone_asio, coroutines_take_turns) {
  asio::io_context loop;
  asio::co_spawn(loop, sell(), asio::detached);
  asio::co_spawn(loop, sell(), asio::detached);
  loop.run();
  EXPECT_EQ(sold, 2);
}

TEST_F(standalone_asio, a_context_that_is_destroyed_cancels_its_waits) {
  const lease held = rival.acquire();
  {
    asio::io_context loop;
    asio::co_spawn(loop, sell(), asio::detached);
    loop.poll();
    EXPECT_TRUE(has_waiters(1));
  }
  EXPECT_TRUE(has_waiters(0));
  EXPECT_EQ(sold, 0);
}

}  // namespace
}  // namespace redlatch::test
// NOLINTEND(clang-analyzer-core.CallAndMessage)
