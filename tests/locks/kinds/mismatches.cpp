// One name used as two kinds, or for something that is no lock.

#include "locks/harness/fixtures.hpp"

namespace redlatch::test {
namespace {

/// Kinds of one family can exclude each other.
kind family_of(kind of) {
  const bool has_own_format = of == kind::writer || of == kind::permit || of == kind::redisson;
  if (of == kind::reader) {
    return kind::writer;
  }
  return has_own_format ? of : kind::mutex;
}

struct mismatch : with_each_kind {};
REDLATCH_FOR_EACH_KIND(mismatch);

TEST_P(mismatch, another_kind_on_the_name_is_excluded_or_told_and_never_a_second_holder) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  for (const kind other : every_kind) {
    if (other == kind::stripe || (other == kind::reader && GetParam() == kind::reader)) {
      continue;
    }
    SCOPED_TRACE(other);
    lease held = bob.make(other, key)->acquire();
    if (family_of(other) == family_of(GetParam())) {
      EXPECT_FALSE(is_free(*lock));
    } else {
      EXPECT_TRUE(fails_with(errc::wrong_type, [&] { return is_free(*lock); }, key));
      EXPECT_TRUE(fails_with(errc::wrong_type, [&] { return take(*lock); }));
    }
    EXPECT_EQ(held.release(), release_result::released);
    EXPECT_TRUE(eventually([&] { return redis.keys().empty(); }));
  }
}

TEST_P(mismatch, a_key_of_another_type_is_an_error_and_stays_as_it_was) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  for (const words& writing :
       {words{"RPUSH", key, "x"}, words{"SADD", key, "x"}, words{"ZADD", key, "1", "x"}}) {
    SCOPED_TRACE(writing.front());
    redis.call(writing);
    const std::string before = redis.call({"DUMP", key}).text;
    EXPECT_TRUE(fails_with(errc::wrong_type, [&] { return is_free(*lock); }, redis.address()));
    EXPECT_TRUE(fails_with(errc::wrong_type, [&] { return take(*lock); }));
    EXPECT_EQ(redis.call({"DUMP", key}).text, before);
    EXPECT_EQ(redis.call({"PTTL", key}).integer, -1);
    EXPECT_EQ(redis.keys(), words{key});
    redis.call({"DEL", key});
  }
}

TEST_P(mismatch, data_that_replaces_a_held_lock_is_left_alone) {
  const lock_ptr lock = alice.make(GetParam(), "job");
  for (const bool renewing : {false, true}) {
    lease held = take(*lock);
    redis.call({"DEL", key});
    redis.call({"RPUSH", key, "x"});
    EXPECT_FALSE(renewing && held.extend(1min));
    EXPECT_EQ(held.release(), release_result::lost);
    EXPECT_EQ(redis.call({"PTTL", key}).integer, -1);
    redis.call({"DEL", key});
  }
}

}  // namespace
}  // namespace redlatch::test
