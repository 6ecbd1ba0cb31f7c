// Semaphores of two sizes, or two kinds, meet on a key that has expired while one of them waits.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct mixed_modes : on_one_server {
  struct mode {
    kind of;
    std::int64_t permits = 1;

    [[nodiscard]] std::optional<lease> take(const test_client& owner, const std::string& name,
                                            milliseconds timeout,
                                            const std::stop_token& stop = {}) const try {
      return once_answered([&] {
        return of == kind::permit
                   ? owner.open_semaphore(name, permits).try_acquire_for(timeout, stop)
                   : owner.make(of, name)->try_acquire_for(timeout, stop);
      });
    } catch (const error& thrown) {
      EXPECT_TRUE(thrown.code() == errc::invalid_argument || thrown.code() == errc::wrong_type)
          << thrown.what();
      return std::nullopt;
    }
  };

  void expect_one_mode_at_a_time(mode waiting, mode newcomer, milliseconds newcomers_timeout) {
    const std::string name = "job" + std::to_string(++rounds);
    std::vector<lease> held;
    while (auto next = mode{rival_of(waiting.of), waiting.permits}.take(alice, name, 0ms)) {
      held.push_back(std::move(*next));
    }
    std::stop_source stop;  // NOLINT(misc-const-correctness): libc++ needs it so
    auto waiter = in_background(
        [&] { return or_empty(waiting.take(distant, name, patience, stop.get_token())); });
    ASSERT_TRUE(queue_reaches(1, alice, name));

    // The waiter must not be the one who finds the key gone.
    wire.delay_requests(1h);
    redis.call({"PEXPIRE", name, "0"});
    std::vector<lease> newcomers(9);
    for (lease& each : newcomers) {
      each = or_empty(newcomer.take(bob, name, newcomers_timeout));
    }
    wire.heal();

    const bool newcomer_holds = std::ranges::any_of(newcomers, &lease::verify);
    if (newcomer_holds && still_waits(waiter, 600ms)) {
      std::stop_source{stop}.request_stop();
    }
    EXPECT_NE(waiter.get().verify(), newcomer_holds);
  }

  proxy wire{redis.port()};
  test_client distant{wire.url()};
  int rounds = 0;
};

TEST_F(mixed_modes, a_semaphore_has_one_size_at_a_time) {
  for (const milliseconds timeout : {0ms, 5ms}) {
    SCOPED_TRACE(timeout.count());
    expect_one_mode_at_a_time({kind::permit, 2}, {kind::permit, 10}, timeout);
    expect_one_mode_at_a_time({kind::permit, 10}, {kind::permit, 2}, timeout);
  }
}

TEST_F(mixed_modes, a_key_has_one_kind_at_a_time) {
  const std::array modes{mode{kind::fair}, mode{kind::reader}, mode{kind::writer},
                         mode{kind::permit, 2}};
  for (const mode& waiting : modes) {
    for (const mode& newcomer : modes) {
      if (waiting.of != newcomer.of) {
        SCOPED_TRACE(name_of(waiting.of) + " waits, and " + name_of(newcomer.of) + " tries");
        expect_one_mode_at_a_time(waiting, newcomer, 0ms);
      }
    }
  }
}

}  // namespace
}  // namespace redlatch::test
