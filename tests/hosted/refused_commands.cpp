// A service that is over a request limit can refuse one command of a transaction, and pass the
// rest.

#include <deque>
#include <functional>
#include <mutex>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

class one_refused_command : public testing::Test {
 protected:
  /// Refuses the next command of the last name, once those of the earlier names have come.
  void refuse(std::deque<std::string> names, std::function<void()> just_before = {}) {
    const std::scoped_lock guard{mutex_};
    awaited_ = std::move(names);
    just_before_ = std::move(just_before);
  }

  [[nodiscard]] bool has_refused() {
    const std::scoped_lock guard{mutex_};
    return awaited_.empty();
  }

  /// Leaves the client's connection inside a transaction.
  void refuse_the_end_of_a_transaction(lease& held) {
    refuse({"EXEC"});
    EXPECT_THAT(message_of([&] { return held.verify(); }), Not("no error"));
  }

 private:
  answer respond(const words& line, command_proxy::session& session) {
    const std::scoped_lock guard{mutex_};
    if (!awaited_.empty() && awaited_.front() == line[0]) {
      awaited_.pop_front();
      if (awaited_.empty()) {
        if (just_before_) {
          just_before_();
        }
        return error_answer("ERR max requests limit exceeded");
      }
    }
    return session.forward(redis.port(), line);
  }

  std::mutex mutex_;
  std::deque<std::string> awaited_;
  std::function<void()> just_before_;

 protected:
  server redis;
  command_proxy service{
      [this](const words& line, auto& session) { return respond(line, session); }};
  client own{"redis://" + service.address() + "?scripting=false", relaxed()};
};

TEST_F(one_refused_command, never_lets_a_queued_request_win_a_lock) {
  const lease theirs = mutex{client{redis.url()}, "busy"}.acquire();
  lease ours = mutex{own, "other"}.acquire();
  refuse_the_end_of_a_transaction(ours);
  EXPECT_FALSE(mutex(own, "busy").try_acquire());
  EXPECT_TRUE(mutex(own, "free").try_acquire());
}

TEST_F(one_refused_command, never_makes_a_queued_request_the_result_of_once) {
  lease ours = mutex{own, "other"}.acquire();
  refuse_the_end_of_a_transaction(ours);
  EXPECT_EQ(once(own, "payments").run("order", patience, [] { return "paid"; }), "paid");
}

TEST_F(one_refused_command, never_lets_a_queued_forget_say_that_there_was_no_result) {
  const once payments{own, "payments"};
  payments.run("order", patience, [] { return "paid"; });
  lease ours = mutex{own, "other"}.acquire();
  refuse_the_end_of_a_transaction(ours);
  EXPECT_THAT([&] { return payments.forget("order"); }, fails_with(errc::unavailable, "left open"));
}

TEST_F(one_refused_command, costs_no_hold_wherever_it_is_in_a_renewal) {
  lease held = mutex{own, "job"}.acquire();
  using names = std::deque<std::string>;
  for (const names& place : {names{"MULTI"}, names{"EXEC"}, names{"WATCH"}, names{"GET"},
                             names{"PTTL"}, names{"WATCH", "MULTI"}, names{"PEXPIRE"}}) {
    refuse(place);
    EXPECT_THAT([&] { return held.extend(1min); }, fails_with(errc::unavailable, "limit"))
        << place.back();
    EXPECT_TRUE(held.extend(1min)) << place.back();
  }
  // This one leaves the outcome open, so it is sent again at once.
  refuse({"WATCH", "EXEC"});
  EXPECT_TRUE(held.extend(1min));
  EXPECT_TRUE(has_refused());
}

TEST_F(one_refused_command, never_lets_an_acquire_overwrite_a_rival) {
  redis.call({"SET", "job", "first rival"});
  const command_proxy frees_the_lock{[&](const words& line, command_proxy::session& session) {
    if (line[0] == "WATCH" && redis.call({"GET", "job"}).text == "first rival") {
      redis.call({"DEL", "job"});
    }
    return session.forward(service.port(), line);
  }};
  refuse({"WATCH", "MULTI"}, [&] { redis.call({"SET", "job", "second rival"}); });
  const client late{"redis://" + frees_the_lock.address() + "?scripting=false", relaxed()};
  EXPECT_THAT([&] { return mutex(late, "job").try_acquire(); }, fails_with(errc::unavailable, ""));
  EXPECT_EQ(redis.call({"GET", "job"}).text, "second rival");
}

TEST_F(one_refused_command, never_runs_a_guarded_command_twice_or_denies_that_it_ran) {
  for (const std::string name : {"MULTI", "SET", "INCR", "RPUSH", "DEL", "EXEC"}) {
    lease held = mutex{own, "lock " + name}.acquire();
    refuse({"WATCH", name});
    EXPECT_THAT([&] { held.commit({{"INCR", name}, {"RPUSH", "list " + name, "entry"}}); },
                fails_with(errc::outcome_unknown, "limit"))
        << name;
    EXPECT_TRUE(has_refused()) << name;
    EXPECT_TRUE(eventually([&] { return redis.keys("lock " + name).empty(); })) << name;
    // At the next `MULTI` and `EXEC`, Redis runs a transaction that was left open. Valkey drops it.
    const bool dropped = name == "EXEC" && redis.keys("*EXEC").empty();
    EXPECT_EQ(redis.call({"GET", name}).text, name == "INCR" || dropped ? "" : "1") << name;
    EXPECT_EQ(redis.call({"LLEN", "list " + name}).integer, name == "RPUSH" || dropped ? 0 : 1)
        << name;
  }
}

TEST_F(one_refused_command, never_runs_a_guarded_command_twice_if_no_replica_confirms) {
  std::atomic<int> replicas = 1;
  const command_proxy replicated{[&](const words& line, command_proxy::session& session) {
    return line[0] == "WAIT"
               ? answer{.type = answer::kind::integer, .integer = replicas.exchange(1)}
               : session.forward(service.port(), line);
  }};
  const client careful{"redis://" + replicated.address() + "?scripting=false&min_replicas=1",
                       relaxed()};
  lease held = mutex{careful, "job"}.acquire();
  replicas = 0;
  refuse({"SET"});  // Of the receipt.
  EXPECT_THAT([&] { return held.execute({{"INCR", "count"}}); },
              fails_with(errc::outcome_unknown, "limit"));
  EXPECT_EQ(redis.call({"GET", "count"}).text, "1");
}

TEST_F(one_refused_command, is_sent_again_if_it_was_the_only_guarded_one) {
  const lease held = mutex{own, "job"}.acquire();
  refuse({"INCR"});
  EXPECT_EQ(held.execute({{"INCR", "count"}}).at(0).integer, 1);
  EXPECT_TRUE(has_refused());
}

}  // namespace
}  // namespace redlatch::test
