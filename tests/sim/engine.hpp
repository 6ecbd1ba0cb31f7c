#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/claim_arguments.hpp>
#include <redlatch/detail/api/kind.hpp>
#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/api/tick_schedule.hpp>
#include <redlatch/detail/quorum/environment.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail {
struct hold;
}  // namespace redlatch::detail

namespace redlatch::sim {

using detail::failure;

/// The recipe that a lock serves.
enum class job : std::uint8_t { none, once, periodic };

/// A lock object that every process has.
struct lock_plan {
  detail::kind kind{};
  std::vector<std::string> names{};
  std::int64_t permits = 0;
  lock_options options{};
  sim::job job = job::none;

  [[nodiscard]] bool exclusive() const {
    return kind != detail::kind::reader && kind != detail::kind::semaphore;
  }
  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::find(names, name) != names.end();
  }
};

/// One client of the real engine, with no thread. Only engine.cpp compiles the engine, so a change
/// to the library rebuilds that file alone.
class engine {
 public:
  using hold_ptr = std::shared_ptr<detail::hold>;

  /// How a call ended. Each call sets the fields that it has a use for.
  struct outcome {
    std::optional<failure> error{};
    hold_ptr hold{};
    std::uint64_t fence = 0;
    bool yes = false;
    std::vector<reply> replies{};
  };
  using completion = std::function<void(outcome)>;

  engine(detail::node_list nodes, const client_options& options, detail::environment& outside);
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine();

  void prepare(poll_set& polls);
  void dispatch(poll_set& polls);

  /// Returns what cancels it.
  std::function<void()> acquire(const lock_plan& lock, clock::duration patience, completion done);
  void release(const hold_ptr& hold, completion done);
  void fence(const hold_ptr& hold, completion done);
  /// With a `ttl` of zero it only verifies.
  void extend(const hold_ptr& hold, std::chrono::milliseconds ttl, completion done);
  void downgrade(const hold_ptr& hold, const lock_plan& reader, completion done);
  void detach(const hold_ptr& hold, completion done);
  void adopt(const lock_plan& lock, const std::string& token, completion done);
  void run_guarded(const hold_ptr& hold, bool commits, std::vector<command> commands,
                   std::vector<command> own, completion done);
  /// The first request of `once`. The replies are its record.
  void claim(const lock_plan& lock, const detail::claim_arguments& arguments, completion done);
  void force_unlock(const std::string& name, completion done);

  [[nodiscard]] std::string token(const hold_ptr& hold) const;
  [[nodiscard]] clock::duration remaining(const hold_ptr& hold) const;
  /// Stands for a stop token.
  void listen(const hold_ptr& hold, std::function<void()> on_stop);

  /// What it still keeps, in words. Empty if nothing.
  [[nodiscard]] std::string leftovers() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

detail::tick_record next_attempt(const detail::tick_schedule& schedule,
                                 const detail::tick_record& last, std::int64_t now_us);

/// A command for the trace, with a script's name in place of its hash or text.
std::string describe(const command& words);

}  // namespace redlatch::sim
