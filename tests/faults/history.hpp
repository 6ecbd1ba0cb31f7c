#pragma once

#include <array>
#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <redlatch/clock.hpp>

namespace redlatch::faults {

using namespace std::chrono_literals;
using instant = clock::time_point;

/// Some of a history's names, one bit each.
using name_set = std::uint64_t;
inline constexpr std::size_t most_names = 64;
inline constexpr name_set every_name = ~name_set{0};

constexpr name_set just(std::size_t name) { return name_set{1} << name; }

enum class hold_kind : std::uint8_t {
  mutex,
  recursive,
  fair,
  multi,
  striped,
  redisson,
  writer,
  reader,
  semaphore,
};

inline constexpr std::array<std::string_view, 9> kind_names{
    "mutex", "recursive", "fair", "multi", "striped", "redisson", "writer", "reader", "semaphore"};

constexpr std::string_view name_of(hold_kind kind) {
  return kind_names.at(static_cast<std::size_t>(kind));
}

constexpr bool is_exclusive(hold_kind kind) {
  return kind != hold_kind::reader && kind != hold_kind::semaphore;
}

/// A thread of a worker, taking one kind of lock.
struct taker {
  std::uint8_t worker = 0;
  std::uint8_t thread = 0;
  hold_kind kind = hold_kind::mutex;

  bool operator==(const taker&) const = default;
};

/// What a holder knew of one hold. It lives in shared memory, so it holds no pointer.
struct hold_record {
  taker by{};
  name_set names = 0;
  instant asked{};
  /// When the holder first looked at its lease.
  instant begin{};
  /// The latest end that the lease promised. It stands even if the holder is killed or paused.
  instant promised{};
  /// When the holder was about to release, or saw that it had lost.
  instant ended = instant::max();
  instant fenced_at{};
  std::uint64_t fence = 0;
  /// The value that the store acknowledged, for the first of `names`.
  std::uint32_t wrote = 0;
  bool refused_by_store = false;
  /// False for a fixed lease.
  bool renewed = true;
  bool lost = false;
  /// The lease was valid after it had said that it was lost.
  bool revived = false;

  [[nodiscard]] instant end() const { return ended < promised ? ended : promised; }
  [[nodiscard]] bool was_valid() const { return begin < end(); }
};

/// A wait that lasted long, however it ended.
struct wait_record {
  taker by{};
  /// The names whose holders may have kept it waiting.
  name_set behind = 0;
  instant from{};
  instant to{};
};

/// The three jobs. Each appends to a list on the server, by a guarded command.
enum class job : std::uint8_t { sale, once, tick };
inline constexpr std::array<std::string_view, 3> job_names{"sale", "once", "tick"};

/// More than the attempts at one tick.
inline constexpr std::int64_t steps_per_tick = 4;

/// What a job appends to its list.
struct entry {
  /// What may be done only once: the list's length as the seller read it, the key of `once`, or a
  /// tick's time times `steps_per_tick` plus its attempt.
  std::int64_t step = 0;
  /// The number of the call that made it. For `once`, this is also the result.
  std::int64_t call = 0;

  auto operator<=>(const entry&) const = default;
};

/// A job's list on the master of one of the history's names.
struct job_list {
  job of = job::sale;
  std::size_t beside = 0;

  bool operator==(const job_list&) const = default;
};

/// What a caller was told of an entry: its own, or the one whose result `once` gave it.
struct job_record {
  enum class outcome : std::uint8_t { unknown, stored, not_stored };

  taker by{};
  job_list list{};
  entry made{};
  instant asked{};
  instant ended{};
  outcome told = outcome::unknown;
};

/// A list as its master had it, at some time from `from` to `to`.
struct list_copy {
  job_list list{};
  instant from{};
  instant to{};
  std::vector<entry> entries{};
};

/// Some of the workers, one bit each.
using worker_set = std::uint64_t;
inline constexpr worker_set every_worker = ~worker_set{0};

/// What a fault may do to holds, by the manual.
enum class harm : std::uint8_t {
  none,
  outage,    ///< Requests get no answer while it lasts.
  restart,   ///< A server may also forget holds, or be distrusted afterwards.
  failover,  ///< A server may also forget releases.
};

/// A time in which a master answered for writes that its successor may lack. Holds that were asked
/// for before `to` exclude nobody from `from` until one ttl after `to`. All others still must.
struct lapse {
  instant from{};
  instant to{};
  name_set names = every_name;
};

struct fault_record {
  instant from{};
  instant to{};
  std::string text{};
  harm does = harm::none;
  worker_set hits = every_worker;
};

struct lock_name {
  std::string key{};
  std::chrono::milliseconds ttl{};
  /// Of a semaphore.
  int permits = 0;
  /// What the store had for it in the end.
  std::uint32_t stored = 0;
};

/// All that happened in one round.
struct history {
  instant started{};
  std::vector<lock_name> names{};
  std::vector<hold_record> holds{};
  std::vector<wait_record> waits{};
  std::vector<job_record> jobs{};
  std::vector<list_copy> copies{};
  std::vector<fault_record> faults{};
  /// Times in which the machine was too busy to run a thread that was due.
  std::vector<fault_record> stalls{};
  std::vector<lapse> lapses{};
  /// When the faults had stopped, and who must have had a hold since.
  instant calm{};
  std::vector<taker> expected{};
  /// The keys and subscriptions that stayed once every worker was idle.
  std::vector<std::string> leftovers{};
};

}  // namespace redlatch::faults
