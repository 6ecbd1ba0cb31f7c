#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include <redlatch/clock.hpp>
#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/api/linkage.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {

/// The real clock, plus the time that a test has skipped.
class shifted_clock {
 public:
  [[nodiscard]] clock::time_point now() const noexcept { return clock::now() + skipped(); }
  [[nodiscard]] clock::duration skipped() const noexcept { return clock::duration{skipped_}; }
  void skip(clock::duration time) noexcept { skipped_ += time.count(); }

 private:
  std::atomic<clock::rep> skipped_ = 0;
};

/// What the test kit can do to a client whose node answers at once. It does not keep the client
/// alive, and does nothing once that is gone.
class client_controls {
 public:
  client_controls() = default;
  client_controls(const client_controls&) = delete;
  client_controls& operator=(const client_controls&) = delete;
  virtual ~client_controls() = default;

  [[nodiscard]] virtual bool expired() const noexcept = 0;
  /// Does all that is due, and returns when more will be. It must follow each skip of the clock.
  virtual clock::time_point catch_up() = 0;
  /// Whether any stop callback, completion or event is running, or waiting to.
  [[nodiscard]] virtual bool runs_callbacks() = 0;
  /// How many of them have ended so far.
  [[nodiscard]] virtual std::uint64_t callbacks_ended() = 0;
  /// Ends as lost the holds of a key that began by `time`.
  virtual void lose(std::string_view key, clock::time_point time) = 0;
};

struct controlled_client {
  client_ptr client;
  std::shared_ptr<client_controls> controls;
};

/// As `make_client`, on a clock that can skip.
REDLATCH_ENTRY controlled_client make_controlled_client(node_list nodes, client_options options,
                                                        std::shared_ptr<const shifted_clock> time);

}  // namespace redlatch::detail
