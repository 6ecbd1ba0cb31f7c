#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/store/guarded_transaction.hpp>
#include <redlatch/detail/store/store.hpp>
#include <redlatch/detail/store/transaction.hpp>

namespace redlatch::detail {

/// The store for servers that deny scripts. It knows only string keys, and has no queue.
class transaction_store final : public store {
 public:
  using store::store;

  store_request acquire(const holder& who, const queue_position* /*position*/) override {
    const held_key item{&who, &who.spec->key, who.spec->ttl};
    store_request made = start(transaction::action::acquire, {&item, 1});
    made.replicated = made.creates_holder = true;
    return made;
  }

  /// A transaction would fail whenever a waiter took the node during its round trip.
  store_request repair(const held_key& item) override {
    store_request made = set_nx(*item.who, item.ttl);
    // If a repeat finds its own key, that only brings the next renewal forward.
    made.idempotent = true;
    return made;
  }

  store_request renew(std::span<const held_key> items) override {
    store_request made = start(transaction::action::renew, items);
    made.replicated = items.front().ttl.count() > 0;
    return made;
  }

  store_request release(const holder& who, std::span<const std::string> keys,
                        std::chrono::milliseconds keep, bool /*hand_over*/) override {
    const held_key item{&who, &keys.front(), keep};
    return start(transaction::action::release, {&item, 1});
  }

  store_request release_batch(std::span<const held_key> items) override {
    return start(transaction::action::release, items);
  }

  store_request run_guarded(const holder& who, const std::shared_ptr<const guarded_batch>& batch,
                            const guarded_call& call) override {
    store_request made = request_for(std::make_shared<const guarded_transaction>(
                                         batch, call, who, token(who), settings().cluster),
                                     slot(who.spec->key));
    made.idempotent = false;
    made.replicated = true;
    return made;
  }

  store_request find_receipt(const holder& who, std::uint64_t number) override {
    store_request made =
        request_for(std::make_shared<const receipt_transaction>(who, number), slot(who.spec->key));
    made.replicated = true;
    return made;
  }

  /// It takes no lock. One command reads both fields, since the record may expire between two.
  store_request claim(const holder& who, const holder* /*earlier*/,
                      const claim_arguments& /*arguments*/, bool replicated) override {
    const std::string record = record_key(*who.spec);
    store_request made{.commands = {{"HMGET", record, "result", "fingerprint"}},
                       .slot = slot(record),
                       .replicated = true};
    if (replicated) {
      // If no replica has the result yet, a failover would undo it. `WAIT` waits only after a
      // write, so this makes one.
      made.commands.push_back(write_receipt(receipt_key(who), 0, receipt_state::cancelled,
                                            std::chrono::milliseconds{1}));
    }
    made.read_answer = [count = made.commands.size()](std::span<const reply> read) {
      if (const reply* error = first_error_of(read.first(count))) {
        return *error;
      }
      const std::vector<reply>& fields = read.front().elements;
      if (fields.size() != 2) {
        return left_in_transaction(read.front());  // It says `QUEUED` to each command.
      }
      return reply{
          .type = fields[0].type == reply_type::string ? reply_type::integer : reply_type::array,
          .elements = {fields[0], fields[1], {.type = reply_type::nil}}};
    };
    return made;
  }

  store_request renew_record(const lock_spec& spec, std::chrono::milliseconds ttl) override {
    return {.commands = {{"PEXPIRE", record_key(spec), decimal(ttl), "GT"}},
            .slot = slot(spec.key)};
  }

  store_request forget(const lock_spec& spec) override {
    return {.commands = {{"DEL", record_key(spec)}},
            .read_answer = first_unless_queued,
            .slot = slot(spec.key),
            .idempotent = false,
            .replicated = true};
  }

 private:
  template <class Transaction>
  static store_request request_for(const std::shared_ptr<Transaction>& run, int slot) {
    return {.commands = run->reads(),
            .follow_up = [run](std::span<const reply> read) { return run->writes(read); },
            .read_answer = [run](std::span<const reply> replies) { return run->answer(replies); },
            .slot = slot};
  }

  [[nodiscard]] store_request start(transaction::action what,
                                    std::span<const held_key> keys) const {
    std::vector<transaction::item> items;
    items.reserve(keys.size());
    for (const held_key& each : keys) {
      items.push_back({*each.key, token(*each.who), each.ttl});
    }
    const auto steps =
        std::make_shared<const transaction>(what, std::move(items), settings().cluster);
    store_request made = request_for(steps, slot(*keys.front().key));
    if (what == transaction::action::renew) {
      made.when_full = [steps, slot = made.slot] {
        return request_for(std::make_shared<const transaction>(steps->for_full_server()), slot);
      };
    }
    made.during_migration = keys.size() > 1 ? on_migration::fail : on_migration::wait;
    made.batched = keys.size() > 1;
    return made;
  }
};

}  // namespace redlatch::detail
