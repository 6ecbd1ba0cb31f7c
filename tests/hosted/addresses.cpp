// Host names with several addresses, of which some are silent, slow or wrong.

#include <deque>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

TEST(one_name, leads_past_sentinels_that_are_frozen_or_ignorant) {
  const server master;
  server frozen = sentinel_for(master);
  const server ignorant{{.mode = server_mode::sentinel}};
  const server sound = sentinel_for(master);
  frozen.freeze();
  const host_name name{"sentinels.invalid", {frozen.port(), ignorant.port(), sound.port()}};
  expect_locks_on(master, "redis+sentinel://sentinels.invalid/main");
}

TEST(one_name, leads_past_addresses_that_are_frozen_rude_or_replicas) {
  deployment pair{{.replicas = 1}};
  server frozen;
  frozen.freeze();
  proxy rude{frozen.port()};
  rude.refuse();
  const host_name name{
      "redis.invalid",
      {frozen.port(), rude.port(), pair.servers()[1].port(), pair.servers()[0].port()}};
  expect_locks_on(pair.servers()[0], "redis://redis.invalid?connect_timeout=4s");
}

TEST(one_name, leads_to_a_slow_server_although_it_has_many_addresses) {
  const server redis;
  const server other;
  proxy silent{other.port()};
  silent.black_hole();
  std::deque<proxy> slow;
  std::vector<int> ports{silent.port()};
  for (int index = 0; index < 7; ++index) {
    slow.emplace_back(redis.port()).delay_replies(100ms);
    ports.push_back(slow.back().port());
  }
  const host_name name{"redis.invalid", ports};
  mutex lock{client{"redis://redis.invalid?connect_timeout=600ms&wait_for_server=true", relaxed()},
             "a"};
  EXPECT_TRUE(lock.try_acquire_for(patience));
}

TEST(one_name, leads_to_a_slow_master_behind_a_slow_replica) {
  deployment pair{{.replicas = 1}};
  proxy master{pair.servers()[0].port()};
  proxy replica{pair.servers()[1].port()};
  master.delay_replies(600ms);
  replica.delay_replies(600ms);
  const host_name name{"redis.invalid", {replica.port(), master.port()}};
  mutex lock{client{"redis://redis.invalid?connect_timeout=1s&wait_for_server=true", relaxed()},
             "a"};
  EXPECT_TRUE(lock.try_acquire_for(patience));
}

// An address that has failed goes last, and may pass the handshake although it cannot serve.
TEST(one_name, leads_to_a_later_address_only_when_the_earlier_has_had_its_share) {
  const server redis;
  proxy far{redis.port()};
  const proxy near{redis.port()};
  far.delay_replies(400ms);
  const host_name name{"redis.invalid", {far.port(), near.port()}};
  expect_locks_on(redis, "redis://redis.invalid");
  EXPECT_EQ(near.connections(), 0);
}

TEST(one_name, leaves_an_address_its_share_although_an_earlier_one_fails) {
  const server redis;
  proxy first{redis.port()};
  proxy second{redis.port()};
  const proxy third{redis.port()};
  first.black_hole();
  second.delay_replies(400ms);
  const host_name name{"redis.invalid", {first.port(), second.port(), third.port()}};
  mutex lock{client{"redis://redis.invalid?connect_timeout=9s", relaxed()}, "a"};
  auto waiter = wait_for(lock);
  ASSERT_TRUE(eventually([&] { return second.connections() > 0; }));
  first.refuse();
  EXPECT_TRUE(waiter.get());
  EXPECT_EQ(third.connections(), 0);
}

TEST(one_name, leaves_an_address_its_share_although_a_retry_of_another_is_refused_for_good) {
  const server redis;
  const server other{{.password = "secret"}};
  proxy first{other.port()};
  proxy second{redis.port()};
  first.refuse();
  second.delay_replies(1s);
  const host_name name{"redis.invalid", {first.port(), second.port()}};
  mutex lock{client{"redis://redis.invalid", relaxed()}, "a"};
  auto waiter = wait_for(lock);
  ASSERT_TRUE(eventually([&] { return second.connections() > 0; }));
  first.heal();
  EXPECT_TRUE(waiter.get());
}

TEST(one_name, leads_back_to_a_slow_server_although_another_address_refuses_for_good) {
  const server redis;
  const server other{{.password = "secret"}};
  proxy good{redis.port()};
  proxy silent{redis.port()};
  silent.black_hole();
  const host_name name{"redis.invalid", {good.port()}};
  const lease held =
      mutex{client{"redis://redis.invalid?connect_timeout=1500ms", relaxed()}, "a"}.acquire();
  name.point_to({good.port(), other.port(), silent.port()});
  good.delay_replies(1100ms);
  good.cut();
  EXPECT_TRUE(eventually([&] { return message_of([&] { return held.verify(); }) == "no error"; }));
}

TEST(one_name, gives_an_address_a_new_share_for_its_handshake) {
  const server redis;
  proxy first{redis.port()};
  const proxy second{redis.port()};
  client_options options = relaxed();
  options.credentials = [](std::string_view /*server*/) {
    std::this_thread::sleep_for(3s);  // Its slowness is what is tested.
    return credentials{};
  };
  first.delay_replies(1200ms);
  const host_name name{"redis.invalid", {first.port(), second.port()}};
  const client own{"redis://redis.invalid?connect_timeout=8s", options};
  EXPECT_TRUE(mutex(own, "a").try_acquire());
  EXPECT_EQ(second.connections(), 0);
}

TEST(one_name, leads_to_an_address_that_is_back_while_another_is_silent) {
  const server redis;
  proxy silent{redis.port()};
  proxy back{redis.port()};
  silent.black_hole();
  back.refuse();
  const host_name name{"redis.invalid", {back.port(), silent.port()}};
  mutex lock{
      client{"redis://redis.invalid", {.connect_timeout = 4 * patience, .io_timeout = patience}},
      "a"};
  auto waiter = wait_for(lock);
  ASSERT_TRUE(eventually([&] { return silent.connections() > 0; }));
  back.heal();
  EXPECT_TRUE(waiter.get());
}

TEST(one_name, with_a_silent_address_does_not_hide_a_wrong_password) {
  const server redis;
  redis.call({"ACL", "SETUSER", "app", "on", ">right"});
  proxy silent{redis.port()};
  silent.black_hole();
  std::vector<int> ports(20, redis.port());
  ports.front() = silent.port();
  const host_name name{"redis.invalid", ports};
  mutex lock{client{"redis://app:wrong@redis.invalid",
                    {.connect_timeout = patience, .io_timeout = patience / 2}},
             "a"};
  EXPECT_THAT([&] { return lock.try_acquire(); }, fails_with(errc::authentication, ""));
}

}  // namespace
}  // namespace redlatch::test
