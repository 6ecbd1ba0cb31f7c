#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/api/claim_arguments.hpp>
#include <redlatch/detail/store/guarded_call.hpp>
#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/store/lock_spec.hpp>
#include <redlatch/detail/store/spare_commands.hpp>
#include <redlatch/detail/store/store_request.hpp>
#include <redlatch/detail/store/transaction_rules.hpp>
#include <redlatch/detail/util/redis_error.hpp>

namespace redlatch::detail {

/// What is the same in all of one client's requests.
struct store_settings {
  /// `@` and the owner.
  std::string token_suffix;
  std::string client_id;
  std::chrono::milliseconds fence_retention;
  bool redlock;
  bool cluster;
};

/// How a waiter stands in the server's queue.
struct queue_position {
  std::int64_t ticket = 0;
  /// `<sent at> <verb> <channel>`, as in lua/queue/records.lua.
  std::string record{};
  /// Queue without taking the lock.
  bool enqueue_only = false;
  /// The client's entries that are ahead of it, up to this ticket, belong to no waiter. Or 0.
  std::int64_t abandoned_up_to = 0;
  /// There may just have been a failover, so the server searches further for such entries.
  bool after_failover = false;
};

/// One key of a hold.
struct held_key {
  const holder* who;
  const std::string* key;
  std::chrono::milliseconds ttl;  ///< For a renewal or a repair. A renewal of zero only looks.
};

/// Where a `once` or a `periodic` keeps what has been done under a lock.
inline std::string record_key(const lock_spec& spec) { return companion(spec.key, "record"); }

/// Puts the operations that every client needs into commands: with scripts, or without them.
class store {
 public:
  explicit store(store_settings settings) : settings_{std::move(settings)} {}
  store(const store&) = delete;
  store& operator=(const store&) = delete;
  virtual ~store() = default;

  [[nodiscard]] std::string token(const holder& who) const {
    if (who.adopted_token) {
      return *who.adopted_token;
    }
    // Redisson has a thread's number there.
    const bool redisson = who.spec->kind == kind::redisson_mutex;
    return to_text(who.id, redisson ? std::string_view{":1"} : settings_.token_suffix);
  }

  [[nodiscard]] int slot(std::string_view key) const noexcept {
    return settings_.cluster ? hash_slot(key) : -1;
  }

  /// Takes the commands of any request that has ended, so that their memory can serve again.
  void recycle(std::vector<command> used) { spare_.give_back(std::move(used)); }

  /// The whole of an uncontended acquire.
  [[nodiscard]] store_request set_nx(const holder& who) { return set_nx(who, who.spec->ttl); }

  [[nodiscard]] store_request set_nx(const holder& who, std::chrono::milliseconds ttl) {
    store_request made{.commands = one_command(6),
                       .read_answer = first_unless_queued,
                       .slot = slot(who.spec->key),
                       .idempotent = false,
                       .replicated = true,
                       .creates_holder = true};
    append(made.commands.front(), "SET", who.spec->key, token(who), "NX", "PX", decimal(ttl));
    return made;
  }

  /// The same for a waiter, who must also learn if the key is no longer a string.
  [[nodiscard]] store_request poll_by_set_nx(const holder& who) {
    store_request made = set_nx(who);
    made.commands.push_back({"GET", who.spec->key});
    made.read_answer = [](std::span<const reply> replies) {
      const bool other_type =
          replies[1].type == reply_type::error && has_code(replies[1].text, "WRONGTYPE");
      return other_type ? replies[1] : first_unless_queued(replies);
    };
    return made;
  }

  /// An acquire that is safe to repeat, and that queues if it is given a `position`.
  virtual store_request acquire(const holder& who, const queue_position* position) = 0;

  /// Writes a valid hold to a node that lacks it, past any queue.
  virtual store_request repair(const held_key& item) = 0;

  /// The keys must be fit for one request, and of one storage. A request for several is `batched`.
  virtual store_request renew(std::span<const held_key> items) = 0;

  /// With `keep`, the hold is left to expire after that time.
  virtual store_request release(const holder& who, std::span<const std::string> keys,
                                std::chrono::milliseconds keep, bool hand_over) = 0;

  /// Releases those of some string keys that nobody waits for. A request for several is `batched`.
  virtual store_request release_batch(std::span<const held_key> items) = 0;

  /// One sending of guarded commands. This and the next answer as guarded_call.hpp says.
  virtual store_request run_guarded(const holder& who,
                                    const std::shared_ptr<const guarded_batch>& batch,
                                    const guarded_call& call) = 0;

  /// Asks what became of the sending with this number, and cancels it if it has not run.
  virtual store_request find_receipt(const holder& who, std::uint64_t number) = 0;

  /// The first request of `once`. The answer's elements are the `record_field`s, then 1 if it took
  /// the lock. It is a yes if it did that or found a result. It takes over from `earlier`, if any.
  /// Without scripts it only reads, and that last element is absent.
  virtual store_request claim(const holder& who, const holder* earlier,
                              const claim_arguments& arguments, bool replicated) = 0;

  /// Makes the record of a key of `once` last at least `ttl`. It never shortens that, because it
  /// may arrive after the next runner has stored a result.
  virtual store_request renew_record(const lock_spec& spec, std::chrono::milliseconds ttl) = 0;

  /// Deletes the record of a key of `once`, and answers with 1 if there was one. If it were sent
  /// twice, the second sending could delete the result of a later run.
  virtual store_request forget(const lock_spec& spec) = 0;

 protected:
  [[nodiscard]] const store_settings& settings() const noexcept { return settings_; }

  /// One empty command, with room for this many words.
  std::vector<command> one_command(std::size_t words) { return spare_.take(words); }

  template <class... Words>
  static void append(command& to, Words&&... words) {
    (to.emplace_back(std::forward<Words>(words)), ...);
  }

  static std::string decimal(std::chrono::milliseconds time) {
    return std::to_string(time.count());
  }

 private:
  store_settings settings_;
  spare_commands spare_;
};

}  // namespace redlatch::detail
