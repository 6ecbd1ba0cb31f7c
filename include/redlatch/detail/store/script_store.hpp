#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/store/operations.hpp>
#include <redlatch/detail/store/store_request.hpp>
#include <redlatch/detail/store/transaction_store.hpp>
#include <redlatch/detail/util/sha1.hpp>

namespace redlatch::detail {

/// How a waiter stands in the server's queue.
struct place_in_line {
  std::int64_t ticket = 0;
  /// `<stamp> <verb> <channel>`, as in kinds/queue.hpp.
  std::string record{};
  bool take = true;
};

/// Puts the engine's questions into commands: scripts, or transactions where scripts are off.
class calls {
 public:
  struct setting {
    std::string owner;
    std::string client_id;
    bool quorum;
    bool sharded;
    bool scripting;
  };

  explicit calls(setting given) : setting_{std::move(given)}, suffix_{'@' + setting_.owner} {}

  [[nodiscard]] std::string token(const hold& of) const {
    if (of.adopted) {
      return *of.adopted;
    }
    const std::string_view own = of.spec->of->token_suffix;
    return to_text(of.id, own.empty() ? suffix_ : own);
  }

  /// Whether a lock's waiters stand in a queue on the server.
  [[nodiscard]] bool queues(const lock_spec& spec) const noexcept {
    return setting_.scripting && spec.of->release_channel == nullptr;
  }

  /// Where this client's waiters for a lock are told.
  [[nodiscard]] std::string channel(const lock_spec& spec) const {
    return spec.of->release_channel != nullptr ? spec.of->release_channel(spec.key)
                                               : companion(spec.key, setting_.client_id);
  }

  [[nodiscard]] int slot(std::string_view key) const noexcept {
    return setting_.sharded ? hash_slot(key) : -1;
  }

  /// The whole of an uncontended acquire.
  [[nodiscard]] call set_if_absent(const hold& of) const {
    call result{
        .slot = slot(of.spec->key), .repeatable = false, .replicated = true, .grants = true};
    append(result, "SET", of.spec->key, token(of), "NX", "PX", decimal(of.spec->ttl));
    return result;
  }

  /// An acquire that is safe to repeat, and that queues if `line` is given.
  call acquire(const hold& of, const place_in_line* line) {
    const lock_spec& spec = *of.spec;
    if (!setting_.scripting) {
      return transactions::acquire(spec.key, slot(spec.key), token(of), spec.ttl);
    }
    const bool fenced = spec.fenced && (line == nullptr || line->take);
    call result = on_lock(script_for(kinds::operation::acquire, spec), spec.key, fenced);
    append(result, token(of), mode(spec), decimal(spec.ttl), std::to_string(of.seat));
    if (line != nullptr) {
      append(result, entry(of), std::to_string(line->ticket), setting_.client_id, line->record,
             line->take ? "take" : "stand");
    }
    result.on_split = spec.of->strict_order ? when_split::wait : when_split::first_key;
    result.replicated = result.grants = line == nullptr || line->take;
    result.queues = line != nullptr || of.seat != 0;
    return result;
  }

  /// Writes a hold that a majority has confirmed to a node that lacks it.
  call repair(const hold& of, const std::string& key) {
    const lock_spec& spec = *of.spec;
    if (!setting_.scripting) {
      return transactions::acquire(key, slot(key), token(of), spec.ttl);
    }
    call result = on_keys(script_for(kinds::operation::acquire, spec), {&key, 1});
    append(result, token(of), mode(spec), decimal(spec.ttl), std::to_string(of.seat));
    result.queues = of.seat != 0;
    return result;
  }

  call take_all(const hold& of, std::span<const std::string> keys,
                std::span<const hold_ptr> replaced) {
    call result = on_keys(script_for(kinds::operation::take_all, *of.spec), keys);
    append(result, token(of), mode(*of.spec), decimal(of.spec->ttl));
    for (const hold_ptr& each : replaced) {
      append(result, token(*each));
    }
    result.on_split = when_split::fail;
    result.replicated = result.grants = true;
    return result;
  }

  call convert(const hold& from, const hold& to) {
    call result = on_lock(script_for(kinds::operation::convert, *to.spec), to.spec->key);
    append(result, token(to), mode(*to.spec), decimal(to.spec->ttl), token(from));
    result.replicated = true;
    return result;
  }

  /// With `keep`, the hold is left to expire after that time. A quiet release serves no waiter.
  call release(const hold& of, std::span<const std::string> keys, std::chrono::milliseconds keep,
               bool quiet) {
    if (!setting_.scripting) {
      return transactions::release(keys.front(), slot(keys.front()), token(of), keep);
    }
    call result = begin(script_for(kinds::operation::release, *of.spec), 3 * keys.size(), keys[0]);
    for (const std::string& key : keys) {
      append(result, key, companion(key, "queue"), companion(key, "waiters"));
    }
    append(result, token(of));
    if (keep.count() > 0 || of.queued || quiet) {
      append(result, decimal(keep), of.queued ? entry(of) : "", quiet ? "quiet" : "serve");
    }
    result.on_split = when_split::first_key;
    return result;
  }

  /// One key of a hold.
  struct held_key {
    const hold* of;
    const std::string* key;
    std::chrono::milliseconds ttl;  ///< Zero only looks.
  };

  /// The keys must share a slot and a store, and without scripts there must be just one.
  call renew(std::span<const held_key> items) {
    const held_key& first = items.front();
    if (!setting_.scripting) {
      return transactions::renew(*first.key, slot(*first.key), token(*first.of), first.ttl);
    }
    call result = begin(script_for(kinds::operation::renew, *first.of->spec), items.size(),
                        *first.key, 3 * items.size());
    for (const held_key& each : items) {
      append(result, *each.key);
    }
    for (const held_key& each : items) {
      append(result, token(*each.of), decimal(each.ttl));
    }
    result.on_split = when_split::fail;
    result.replicated = first.ttl.count() > 0;
    result.batched = items.size() > 1;
    return result;
  }

  call fence(const hold& of, const std::string& key, std::uint64_t floor) {
    call result = begin(script_for(kinds::operation::fence, *of.spec), 2, key);
    append(result, key, companion(key, "fence"), token(of), std::to_string(floor));
    result.replicated = true;
    return result;
  }

  /// Starts a script whose keys are a lock's key, queue and waiters.
  [[nodiscard]] call on_lock(script& code, const std::string& key, bool fenced = false) const {
    call result = begin(code, fenced ? 4 : 3, key);
    append(result, key, companion(key, "queue"), companion(key, "waiters"));
    if (fenced) {
      append(result, companion(key, "fence"));
    }
    result.on_split = when_split::first_key;
    return result;
  }

  script& script_for(kinds::operation what, const lock_spec& spec) {
    const kind& of = *spec.of;
    script& code = scripts_[{what, of.store.data(), of.rules.data()}];
    if (code.sha.empty()) {
      code = compile(kinds::source(what, of, setting_.quorum, setting_.sharded));
    }
    return code;
  }

  static script compile(std::string source) {
    std::string sha = sha1_hex(source);
    return {std::move(source), std::move(sha)};
  }

 private:
  template <class... Words>
  static void append(call& to, Words&&... words) {
    to.words.reserve(sizeof...(words));
    (to.words.emplace_back(std::forward<Words>(words)), ...);
  }

  static std::string decimal(std::chrono::milliseconds time) {
    return std::to_string(time.count());
  }

  static std::string mode(const lock_spec& spec) {
    return std::string{spec.of->mode}.append(spec.permits > 0 ? std::to_string(spec.permits) : "");
  }

  [[nodiscard]] std::string entry(const hold& of) const {
    return kinds::join_text({mode(*of.spec), " ",
                             decimal(std::min(of.spec->ttl, kinds::grant_time)), " ",
                             setting_.client_id, " ", token(of)});
  }

  [[nodiscard]] call begin(script& code, std::size_t keys, std::string_view first_key,
                           std::size_t words = 13) const {
    call result{.code = &code, .slot = slot(first_key)};
    result.words.reserve(3 + words);
    append(result, "EVALSHA", code.sha, std::to_string(keys));
    return result;
  }

  [[nodiscard]] call on_keys(script& code, std::span<const std::string> keys) const {
    call result = begin(code, keys.size(), keys.front());
    result.words.insert(result.words.end(), keys.begin(), keys.end());
    return result;
  }

  setting setting_;
  std::string suffix_;
  std::map<std::tuple<kinds::operation, const void*, const void*>, script> scripts_;
};

}  // namespace redlatch::detail
