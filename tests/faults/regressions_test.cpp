// Orders of events that once broke a promise, each replayed step by step on a real server.

#include <gtest/gtest.h>

#include <future>

#include <redlatch/mutex.hpp>
#include <redlatch/shared_mutex.hpp>

#include "faults/history.hpp"
#include "faults/tampering.hpp"
#include "support/eventually.hpp"

namespace redlatch::faults {
namespace {

class regression : public testing::Test {
 public:
  /// Answers as a Cluster does while the keys of a slot are on two nodes.
  void split_slot() {
    path.tamper([this](const command& words) {
      return is_script(words) && words[key_count_at] != "1"
                 ? reply{.type = reply_type::error, .text = "TRYAGAIN the slot is migrating"}
                 : path.pass_on(words);
    });
  }

  test::server server;
  tampered_path path{server};
  basic_client<relay> locks = open_client({path.connection()});
};

TEST_F(regression, a_reader_that_entered_past_its_place_in_the_queue_keeps_its_time) {
  basic_shared_mutex<relay> lock{locks, "cache", {.ttl = 1h}};
  lease writing = lock.acquire();
  auto waiting = std::async(std::launch::async, [&] { return lock.acquire_shared(); });
  EXPECT_TRUE(test::eventually([&] { return !server.keys("*queue*").empty(); }));
  split_slot();
  writing.release();
  const lease reading = waiting.get();
  path.tamper();

  EXPECT_EQ(lock.acquire_shared().release(), release_result::released);
  EXPECT_GT(std::chrono::milliseconds{server.call({"PTTL", "cache"}).integer}, 30min);
}

TEST_F(regression, a_fence_that_arrives_after_the_loss_is_never_given_out) {
  const lease held = basic_mutex<relay>{locks, "row", {.ttl = 1s, .auto_renew = false}}.acquire();
  path.tamper([&](const command& words) {
    reply answer = path.pass_on(words);
    EXPECT_TRUE(test::eventually([&] { return !held.valid(); }));
    return answer;
  });
  EXPECT_THROW(static_cast<void>(held.fence()), error);
  path.tamper();
  EXPECT_THROW(static_cast<void>(held.fence()), error);
}

}  // namespace
}  // namespace redlatch::faults
