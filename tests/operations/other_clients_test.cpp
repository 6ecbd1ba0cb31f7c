// Sharing a lock with redis-py and with Redisson's format.

#include <future>

#include "clients.hpp"
#include "support/deployment.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

using testing::ElementsAre;
using testing::MatchesRegex;

class other_clients : public testing::Test {
 protected:
  // Runs a statement on redis-py's Lock "app:job".
  [[nodiscard]] std::string python(const std::string& statement) const {
    const run_result run = run_program({environment("REDLATCH_PYTHON", "/usr/bin/python3"), "-c",
                                        "import redis, sys\n"
                                        "r = redis.Redis('127.0.0.1', int(sys.argv[1]))\n"
                                        "lock = r.lock('app:job', timeout=60)\n" +
                                            statement,
                                        std::to_string(redis.port())});
    EXPECT_EQ(run.status, 0) << run.errors;
    return run.output;
  }

  // What a Redisson client does to acquire, written from its format.
  [[nodiscard]] bool java_acquires(const std::string& name) const {
    const std::string script = R"lua(
if redis.call('EXISTS', KEYS[1]) > redis.call('HEXISTS', KEYS[1], ARGV[1]) then return 0 end
redis.call('HINCRBY', KEYS[1], ARGV[1], 1)
return redis.call('PEXPIRE', KEYS[1], 60000))lua";
    return redis.call({"EVAL", script, "1", name, "0b9f7a52-6c1d-4e0a-9a55-3f2f1f6d7c11:57"})
               .integer == 1;
  }

  server redis;
  client own = connect(redis.url());
};

TEST_F(other_clients, redis_py_and_mutex_exclude_each_other) {
  const std::string attempt = "print(lock.acquire(blocking=False, token='py'))";
  mutex lock{connect(redis.url("key_prefix=app:")), "job"};
  lease held = lock.acquire();
  EXPECT_EQ(python(attempt), "False\n");
  held.release();

  EXPECT_EQ(python(attempt), "True\n");
  EXPECT_FALSE(lock.try_lock());
  auto waiter = std::async(std::launch::async, [&] { return lock.try_acquire_for(20s); });
  ASSERT_TRUE(eventually([&] { return own.inspect("app:job").waiters == 1; }));
  EXPECT_EQ(python("lock.do_release(b'py')"), "");
  EXPECT_TRUE(waiter.get());
}

TEST_F(other_clients, redisson_mutex_is_a_hash_that_excludes_a_java_holder) {
  redisson_mutex lock{own, "job"};
  {
    const std::scoped_lock outer{lock};
    const std::scoped_lock inner{lock};
    EXPECT_THAT(redis.call({"HGETALL", "job"}).texts(),
                ElementsAre(MatchesRegex("[-0-9a-f]{36}:[0-9]+"), "1"));
    EXPECT_GT(redis.call({"PTTL", "job"}).integer, 0);
    EXPECT_FALSE(java_acquires("job"));
  }
  ASSERT_TRUE(java_acquires("job"));
  EXPECT_FALSE(lock.try_lock());
  EXPECT_EQ(own.inspect("job").kind, lock_kind::redisson);
  EXPECT_EQ(code_of([&] { return mutex{own, "job"}.try_lock(); }), errc::wrong_type);
}

TEST_F(other_clients, the_last_release_publishes_redissons_message) {
  for (const auto& [name, channel] : {std::pair{"job", "redisson_lock__channel:{job}"},
                                      std::pair{"a{b}", "redisson_lock__channel:a{b}"}}) {
    admin_connection java = redis.connect();
    java.call({"SUBSCRIBE", channel});
    redisson_mutex lock{own, name};
    lease outer = lock.acquire();
    redis.reset_calls();
    lock.acquire().release();
    EXPECT_EQ(redis.calls("publish"), 0);
    outer.release();
    EXPECT_THAT(java.receive().texts(), ElementsAre("message", channel, "0"));
  }
}

TEST_F(other_clients, a_waiter_listens_for_a_java_release) {
  ASSERT_TRUE(java_acquires("job"));

  redisson_mutex lock{own, "job"};
  auto waiter = std::async(std::launch::async, [&] { return lock.try_acquire_for(20s); });
  const std::string channel = "redisson_lock__channel:{job}";
  ASSERT_TRUE(eventually([&] { return redis.call({"PUBLISH", channel, "0"}).integer == 1; }));
  redis.call({"DEL", "job"});
  redis.call({"PUBLISH", channel, "0"});
  EXPECT_TRUE(waiter.get());
}

TEST(other_clients_on_cluster, the_message_is_sharded_where_the_server_can) {
  deployment cluster{{.shape = topology::cluster}};
  const std::string channel = "redisson_lock__channel:{job}";
  const bool sharded = !cluster.master_of("job").try_call({"SPUBLISH", channel, "0"}).is_error();
  admin_connection java = cluster.master_of("job").connect();
  java.call({sharded ? "SSUBSCRIBE" : "SUBSCRIBE", channel});
  redisson_mutex{connect(cluster.url()), "job"}.acquire().release();
  EXPECT_THAT(java.receive().texts(), ElementsAre(sharded ? "smessage" : "message", channel, "0"));
}

}  // namespace
}  // namespace redlatch::test
