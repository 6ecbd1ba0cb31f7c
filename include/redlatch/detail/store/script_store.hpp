#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/store/scripts.hpp>
#include <redlatch/detail/store/store.hpp>
#include <redlatch/detail/util/sha1.hpp>

namespace redlatch::detail {

/// The store with Lua scripts. The top of each file in lua/ names its arguments.
class script_store final : public store {
 public:
  /// The first of a client's waiters for one lock.
  struct waiting_for {
    const holder* who;
    queue_position position;
  };

  /// What `keep_waiting` answers for a lock in place of its time.
  static constexpr std::int64_t must_ask = -3;
  /// The answer to `acquire_all` when its keys turn out to be on different servers.
  static constexpr std::string_view keys_apart = "ERR the keys are on different servers";

  using store::store;

  /// Where this client's waiters for a lock are told of a grant or a release.
  [[nodiscard]] std::string channel(const lock_spec& spec) const {
    if (spec.kind != kind::redisson_mutex) {
      return companion(spec.key, settings().client_id);
    }
    const bool tagged = spec.key.find('{') != std::string::npos;
    return concatenate({"redisson_lock__channel:", tagged ? "" : "{", spec.key, tagged ? "" : "}"});
  }

  store_request acquire(const holder& who, const queue_position* position) override {
    const lock_spec& spec = *who.spec;
    const bool takes = position == nullptr || !position->enqueue_only;
    const bool fenced = spec.fenced && takes;
    store_request made = start(script_name::acquire, spec, spec.key, fenced ? 4 : 3);
    command& words = made.commands.front();
    append_lock(words, spec.key);
    if (fenced) {
      append(words, companion(spec.key, "fence"));
    }
    append_acquire_arguments(words, who, spec.ttl);
    if (position != nullptr) {
      append(words, entry(who), std::to_string(position->ticket), settings().client_id,
             position->record, takes ? "take" : "enqueue_only", abandoned_up_to(*position),
             position->after_failover ? "after_failover" : "");
    }
    made.during_migration =
        spec.traits().strict_order ? on_migration::wait : on_migration::first_key;
    made.replicated = made.creates_holder = takes;
    made.may_enqueue = position != nullptr || who.permit_number != 0;
    return made;
  }

  store_request repair(const held_key& item) override {
    const holder& who = *item.who;
    store_request made = start(script_name::acquire, *who.spec, *item.key, 1);
    append(made.commands.front(), *item.key);
    append_acquire_arguments(made.commands.front(), who, item.ttl);
    made.may_enqueue = who.permit_number != 0;
    return made;
  }

  /// Takes all of `keys` or none, also from the `placeholders`, which are tokens. With
  /// `check_routing`, the answer is `keys_apart` if a proxy has put a key on the wrong server.
  store_request acquire_all(const holder& who, std::span<const std::string> keys,
                            std::span<const std::string> placeholders, bool check_routing) {
    store_request made = start(script_name::acquire_all, *who.spec, keys.front(), keys.size());
    command& words = made.commands.front();
    words.insert(words.end(), keys.begin(), keys.end());
    append(words, token(who), mode(*who.spec), decimal(who.spec->ttl));
    words.insert(words.end(), placeholders.begin(), placeholders.end());
    made.during_migration = on_migration::fail;
    made.replicated = made.creates_holder = true;
    if (!settings().cluster && keys.size() > 1 && check_routing) {
      read_back(made, keys.subspan(1), token(who));
    }
    return made;
  }

  /// The locks must be fit for one request, and of one storage.
  store_request keep_waiting(std::span<const waiting_for> items) {
    const lock_spec& first = *items.front().who->spec;
    store_request made = start(script_name::keep_waiting, first, first.key, 3 * items.size());
    command& words = made.commands.front();
    for (const waiting_for& each : items) {
      append_lock(words, each.who->spec->key);
    }
    append(words, settings().client_id);
    for (const auto& [who, position] : items) {
      append(words, token(*who), mode(*who->spec), entry(*who), position.record,
             abandoned_up_to(position));
    }
    made.during_migration = on_migration::fail;
    return made;
  }

  store_request renew(std::span<const held_key> items) override {
    const held_key& first = items.front();
    store_request made = start(script_name::renew, *first.who->spec, *first.key, items.size());
    command& words = made.commands.front();
    for (const held_key& each : items) {
      append(words, *each.key);
    }
    for (const held_key& each : items) {
      append(words, token(*each.who), decimal(each.ttl));
    }
    made.during_migration = on_migration::fail;
    made.replicated = first.ttl.count() > 0;
    made.batched = items.size() > 1;
    return made;
  }

  store_request release(const holder& who, std::span<const std::string> keys,
                        std::chrono::milliseconds keep, bool hand_over) override {
    store_request made = start(script_name::release, *who.spec, keys.front(), 3 * keys.size());
    command& words = made.commands.front();
    for (const std::string& key : keys) {
      append_lock(words, key);
    }
    append_release_arguments(words, who, keep, hand_over);
    made.during_migration = keys.size() == 1 ? on_migration::first_key : on_migration::fail;
    return made;
  }

  store_request release_batch(std::span<const held_key> items) override {
    const held_key& first = items.front();
    store_request made =
        start(script_name::release_batch, *first.who->spec, *first.key, 2 * items.size());
    command& words = made.commands.front();
    for (const held_key& each : items) {
      append(words, *each.key);
    }
    for (const held_key& each : items) {
      append(words, companion(*each.key, "queue"));
    }
    for (const held_key& each : items) {
      append(words, token(*each.who));
    }
    made.during_migration = on_migration::fail;
    made.batched = true;
    return made;
  }

  store_request run_guarded(const holder& who, const std::shared_ptr<const guarded_batch>& batch,
                            const guarded_call& call) override {
    const lock_spec& spec = *who.spec;
    const std::size_t names = spec.keys().size();
    const std::size_t keys = (3 * names) + batch->keys.size() + (settings().cluster ? 2 : 1);
    store_request made = start(script_name::guarded, spec, spec.key, keys);
    command& words = made.commands.front();
    for (const std::string& key : spec.keys()) {
      append_lock(words, key);
    }
    append(words, receipt_key(who));
    words.insert(words.end(), batch->keys.begin(), batch->keys.end());
    if (settings().cluster) {
      append(words, absent_key(who.spec->key));
    }
    command release_words;
    if (call.release_after) {
      append_release_arguments(release_words, who, *call.release_after, call.hand_over);
    }
    append(words, token(who), std::to_string(names), std::to_string(call.number),
           decimal(call.receipt_ttl), std::to_string(batch->commands.size()),
           std::to_string(release_words.size()));
    words.insert(words.end(), release_words.begin(), release_words.end());
    for (const command& each : batch->commands) {
      append(words, std::to_string(each.size()));
      words.insert(words.end(), each.begin(), each.end());
    }
    made.read_answer = read_receipt;
    made.idempotent = false;
    made.replicated = true;
    return made;
  }

  store_request find_receipt(const holder& who, std::uint64_t number) override {
    store_request made = on_companion(script_name::find_receipt, *who.spec, receipt_key(who));
    append(made.commands.front(), std::to_string(number), decimal(late_request_time));
    made.read_answer = read_receipt;
    made.replicated = true;
    return made;
  }

  store_request claim(const holder& who, const holder* earlier, const claim_arguments& arguments,
                      bool replicated) override {
    const lock_spec& spec = *who.spec;
    store_request made = start(script_name::claim, spec, spec.key, 4);
    append_lock(made.commands.front(), spec.key);
    append(made.commands.front(), record_key(spec), token(who), decimal(spec.ttl),
           arguments.fingerprint, decimal(arguments.record_ttl), replicated ? "replicated" : "");
    if (earlier != nullptr) {
      append(made.commands.front(), token(*earlier));
    }
    made.read_answer = [](std::span<const reply> replies) {
      reply answer = replies.front();
      if (answer.elements.size() > took_lock_field &&
          (answer.elements[result_field].type == reply_type::string ||
           answer.elements[took_lock_field].integer == 1)) {
        answer.type = reply_type::integer;
      }
      return answer;
    };
    made.idempotent = false;
    made.during_migration = on_migration::fail;
    made.replicated = made.creates_holder = true;
    return made;
  }

  store_request renew_record(const lock_spec& spec, std::chrono::milliseconds ttl) override {
    store_request made = on_companion(script_name::renew_record, spec, record_key(spec));
    append(made.commands.front(), decimal(ttl));
    return made;
  }

  store_request forget(const lock_spec& spec) override {
    store_request made = on_companion(script_name::forget, spec, record_key(spec));
    made.idempotent = false;
    made.replicated = true;
    return made;
  }

  /// Removes a waiter's entry. It has one key, so it also works while a slot migrates.
  [[nodiscard]] store_request leave_queue(const holder& who) const {
    return {.commands = {{"ZREM", companion(who.spec->key, "queue"), entry(who)}},
            .slot = slot(who.spec->key)};
  }

  /// With a `minimum` of 0 it asks for a new fence, and otherwise raises the counter to that.
  store_request fence(const holder& who, const std::string& key, std::uint64_t minimum) {
    store_request made = start(script_name::fence, *who.spec, key, 2);
    append(made.commands.front(), key, companion(key, "fence"), token(who), std::to_string(minimum),
           decimal(settings().fence_retention));
    made.replicated = true;
    return made;
  }

  store_request downgrade(const holder& writer, const holder& reader) {
    const lock_spec& spec = *reader.spec;
    store_request made = on_lock(script_name::downgrade, spec.traits().stored_as, spec.key);
    append(made.commands.front(), token(reader), mode(spec), decimal(spec.ttl), token(writer));
    made.replicated = true;
    return made;
  }

  store_request inspect(const std::string& key) {
    return on_lock(script_name::inspect, storage::string_key, key);
  }

  store_request force_unlock(const std::string& key, bool only_if_stuck) {
    store_request made = on_lock(script_name::force_unlock, storage::string_key, key);
    append(made.commands.front(), only_if_stuck ? "stuck" : "any");
    made.idempotent = false;  // A second run could break the next holder's lock.
    return made;
  }

 private:
  static std::string mode(const lock_spec& spec) {
    return concatenate({spec.traits().mode, spec.permits > 0 ? std::to_string(spec.permits) : ""});
  }

  // Empty if it has none.
  [[nodiscard]] std::string entry(const holder& who) const {
    if (!who.may_be_queued()) {
      return {};
    }
    return concatenate({mode(*who.spec), " ", std::to_string(who.grant_ms), " ",
                        settings().client_id, " ", token(who)});
  }

  // Redlock's nodes differ in their order, and the entries of one node delay nobody.
  [[nodiscard]] std::string abandoned_up_to(const queue_position& position) const {
    return position.abandoned_up_to != 0 && !settings().redlock
               ? std::to_string(position.abandoned_up_to)
               : "";
  }

  static void append_lock(command& words, const std::string& key) {
    append(words, key, companion(key, "queue"), companion(key, "waiters"));
  }

  void append_acquire_arguments(command& words, const holder& who,
                                std::chrono::milliseconds ttl) const {
    append(words, token(who), mode(*who.spec), decimal(ttl), std::to_string(who.permit_number),
           decimal(settings().fence_retention));
  }

  void append_release_arguments(command& words, const holder& who, std::chrono::milliseconds keep,
                                bool hand_over) const {
    append(words, token(who));
    if (keep.count() > 0 || who.may_be_queued() || !hand_over) {
      append(words, decimal(keep), entry(who), hand_over ? "hand_over" : "no_hand_over");
    }
  }

  // Some proxies send a script to the server of its first key. The other keys are then written
  // where nobody else looks for them, so each is read back by a command of its own.
  static void read_back(store_request& made, std::span<const std::string> keys, std::string token) {
    for (const std::string& key : keys) {
      made.commands.push_back({"GET", key});
    }
    made.read_answer = [token = std::move(token),
                        count = keys.size()](std::span<const reply> replies) {
      const auto read = replies.subspan(1, count);
      const auto other =
          std::ranges::find_if(read, [&](const reply& each) { return each.text != token; });
      if (other == read.end() || replies.front().type != reply_type::integer) {
        return replies.front();
      }
      // A read that was refused says nothing of where the key is.
      return other->type == reply_type::error
                 ? *other
                 : reply{.type = reply_type::error, .text = std::string{keys_apart}};
    };
  }

  store_request start(script_name name, const lock_spec& spec, std::string_view first_key,
                      std::size_t keys) {
    return start(name, spec.traits().stored_as, first_key, keys);
  }

  store_request start(script_name name, storage stored_as, std::string_view first_key,
                      std::size_t keys) {
    script& code = scripts_[static_cast<std::size_t>(name)][static_cast<std::size_t>(stored_as)];
    if (code.sha.empty()) {
      code.source = script_source(name, {stored_as, settings().redlock, settings().cluster});
      code.sha = sha1_hex(code.source);
    }
    store_request made{
        .commands = one_command(8 + (3 * keys)), .code = &code, .slot = slot(first_key)};
    append(made.commands.front(), "EVALSHA", code.sha, std::to_string(keys));
    return made;
  }

  // Starts a script that uses only `key`, a companion of the lock's key. On a Cluster that is its
  // only key, so it also runs while the slot migrates. Elsewhere the lock's key comes first,
  // because some proxies choose the server by the first key, and `key` is on the lock's server.
  store_request on_companion(script_name name, const lock_spec& spec, std::string key) {
    store_request made = start(name, storage::string_key, spec.key, settings().cluster ? 1 : 2);
    if (!settings().cluster) {
      append(made.commands.front(), spec.key);
    }
    append(made.commands.front(), std::move(key));
    return made;
  }

  store_request on_lock(script_name name, storage stored_as, const std::string& key) {
    store_request made = start(name, stored_as, key, 3);
    append_lock(made.commands.front(), key);
    made.during_migration = on_migration::first_key;
    return made;
  }

  std::array<std::array<script, storage_count>, script_names.size()> scripts_;
};

}  // namespace redlatch::detail
