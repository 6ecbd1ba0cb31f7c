// Several servers behind one address.

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

TEST(sharded_behind_one_address, no_hold_is_lost_and_every_kind_works) {
  const sharded_database database;
  const client own{database.address(), relaxed()};
  std::vector<lease> held;
  held.reserve(200);
  for (int index = 0; index < 200; ++index) {
    held.push_back(mutex{own, std::to_string(index), {.ttl = 3s}}.acquire());
  }
  EXPECT_TRUE(renews(own, 400));
  expect_every_kind_works(database.address());
  multi_mutex both{client{database.address(), relaxed()}, {"a", "b"}};
  mutex second{own, "b"};
  expect_hand_over(both, second);
}

TEST(sharded_by_first_key, a_multi_mutex_excludes_each_of_its_names_and_is_renewed) {
  const server one;
  const server two;
  const command_proxy envoy{[&](const words& line, command_proxy::session& session) {
    const bool script = line[0].starts_with("EVAL");
    if (!script && line[0] != "SET" && line[0] != "GET" && line[0] != "ZREM") {
      return error_answer("unsupported command '" + line[0] + "'");
    }
    return session.forward(line.at(script ? 3 : 1)[0] < 'c' ? one.port() : two.port(), line);
  }};
  const client own{envoy.address(), relaxed()};
  const client rival{envoy.address(), relaxed()};
  multi_mutex both{own, {"a", "d"}, {.ttl = 1500ms}};
  mutex second{rival, "d"};
  {
    const lease held = both.acquire();
    EXPECT_FALSE(second.try_acquire());
    EXPECT_TRUE(renews(own));
  }
  EXPECT_THAT(one.keys("?"), IsEmpty());
  const lease held = second.acquire();
  EXPECT_FALSE(multi_mutex(client{envoy.address(), relaxed()}, {"a", "d"}).try_acquire());

  const client plain{envoy.address(), relaxed()};
  const lease left = mutex{plain, "b", {.ttl = 1500ms}}.acquire();
  const lease right = mutex{plain, "e", {.ttl = 1500ms}}.acquire();
  EXPECT_TRUE(renews(plain, 4));
}

TEST(on_kvrocks, every_kind_works_and_a_semaphore_can_be_inspected) {
  const std::string program = environment("REDLATCH_KVROCKS");
  if (program.empty()) {
    GTEST_SKIP() << "set REDLATCH_KVROCKS to the path of kvrocks";
  }
  const temp_dir directory;
  const reserved_port port;
  const process kvrocks =
      process::spawn({program, "--bind", "127.0.0.1", "--port", std::to_string(port.number()),
                      "--dir", directory.path()});
  wait_until("Kvrocks listens", [&] { return static_cast<bool>(connect_to(port.number())); });
  expect_every_kind_works(port.address());
  const client own{port.address(), relaxed()};
  const lease held = semaphore{own, "permits", 3}.acquire();
  EXPECT_EQ(own.inspect("permits").permits, 3U);
  EXPECT_THAT(own.check(),
              Not(testing::Contains(testing::Field(&finding::severity, severity::error))));
}

}  // namespace
}  // namespace redlatch::test
