#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/store/store.hpp>
#include <redlatch/detail/store/transaction.hpp>

namespace redlatch::detail {

/// The store for servers that deny scripts. It knows only string keys, and has no queue.
class transaction_store final : public store {
 public:
  using store::store;

  store_request acquire(const holder& who, const queue_position* /*position*/) override {
    return repair(who, who.spec->key);
  }

  store_request repair(const holder& who, const std::string& key) override {
    const held_key item{&who, &key, who.spec->ttl};
    store_request made = start(transaction::action::acquire, {&item, 1});
    made.replicated = made.creates_holder = true;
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

 private:
  [[nodiscard]] store_request start(transaction::action what,
                                    std::span<const held_key> keys) const {
    std::vector<transaction::item> items;
    items.reserve(keys.size());
    for (const held_key& each : keys) {
      items.push_back({*each.key, token(*each.who), each.ttl});
    }
    const auto run = std::make_shared<transaction>(what, std::move(items), settings().cluster);
    return {.commands = run->reads(),
            .follow_up = [run](std::span<const reply> read) { return run->writes(read); },
            .read_answer = [run](std::span<const reply> replies) { return run->answer(replies); },
            .slot = slot(*keys.front().key),
            .during_migration = keys.size() > 1 ? on_migration::fail : on_migration::wait,
            .batched = keys.size() > 1};
  }
};

}  // namespace redlatch::detail
