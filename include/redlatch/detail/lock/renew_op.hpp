#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <redlatch/detail/quorum/quorum_request.hpp>

namespace redlatch::detail {

/// What the nodes say of a hold.
struct verdict {
  bool stands = false;
  /// If set, they could not tell.
  std::optional<failure> trouble{};
};

/// Asks whether some holds stand, and renews those that do. It packs their keys into as few scripts
/// as the deployment allows, counts a majority for each key, and writes a confirmed hold back to
/// the nodes that lack it. The watchdog, `extend`, `verify` and `adopt` all use it.
class confirmation : public std::enable_shared_from_this<confirmation> {
 public:
  /// Called once for each hold. One that stands has been given its new end already.
  using listener = std::function<void(const hold_ptr&, const verdict&)>;

  /// With no `ttl` each hold is renewed for its own. Zero only asks.
  confirmation(context& engine, std::optional<std::chrono::milliseconds> ttl, listener on_verdict)
      : engine_{engine}, ttl_{ttl}, on_verdict_{std::move(on_verdict)} {}

  void start(std::vector<hold_ptr> holds) {
    sent_ = engine_.now();
    std::map<std::tuple<const void*, const void*, int>, std::vector<item>> batches;
    for (hold_ptr& each : holds) {
      const lock_spec& spec = *each->spec;
      // A batch fails as a whole while its slot migrates, but a single key always gets through.
      const bool alone = !engine_.options.scripting ||
                         (engine_.sharded && (each->failing || spec.all_keys || ttl_));
      subjects_.push_back({std::move(each), spec.keys().size()});
      for (const std::string& key : spec.keys()) {
        const item next{subjects_.size() - 1, &key, {engine_.size()}};
        if (alone) {
          send({next});
          continue;
        }
        auto& items =
            batches[{spec.of->store.data(), spec.of->rules.data(), engine_.make.slot(key)}];
        items.push_back(next);
        if (items.size() == batch_limit) {
          send(std::exchange(items, {}));
        }
      }
    }
    for (auto& [group, items] : batches) {
      if (!items.empty()) {
        send(std::move(items));
      }
    }
  }

 private:
  // Keeps one script under a millisecond or two of the server's time.
  static constexpr std::size_t batch_limit = 250;

  struct subject {
    hold_ptr of;
    std::size_t keys_unconfirmed;
    bool settled = false;
  };

  struct item {
    std::size_t subject;
    const std::string* key;
    tally count;
    node_set lacking = 0;
  };

  struct batch {
    std::vector<item> items;
    failure trouble{};
  };

  [[nodiscard]] std::chrono::milliseconds ttl_of(const hold& of) const {
    return ttl_.value_or(of.spec->ttl);
  }

  void send(std::vector<item> items) {
    std::vector<calls::held_key> keys;
    keys.reserve(items.size());
    clock::duration patience = engine_.options.io_timeout;
    for (const item& each : items) {
      const hold& of = *subjects_[each.subject].of;
      keys.push_back({&of, each.key, ttl_of(of)});
      // The watchdog gives up on a silent link while there is still time to try a new one.
      if (!ttl_) {
        const auto half = (of.term.end() - sent_) / 2;
        const auto term = of.provisional ? std::min(of.spec->ttl, kinds::grant_time) : of.spec->ttl;
        patience = std::min(patience, std::max<clock::duration>(half, term / 6));
      }
    }
    ballot::start(engine_, {.question = engine_.make.renew(keys),
                            .deadline = sent_ + patience,
                            .on_vote = [self = shared_from_this(), open = batch{std::move(items)}](
                                           const vote& cast) mutable { self->hear(open, cast); },
                            .wanted = [this] { return !would_undo_a_release(); }});
  }

  // Under `min_hold` a released token stays on the server, where a renewal would find it.
  [[nodiscard]] bool would_undo_a_release() const {
    return std::ranges::any_of(subjects_, [](const subject& each) {
      return each.of->retired && each.of->spec->min_hold.count() > 0;
    });
  }

  void hear(batch& open, const vote& cast) {
    if (cast.trouble) {
      open.trouble = *cast.trouble;
      if (engine_.is_quorum()) {
        open.trouble.text.insert(0, "no majority; " + engine_.records[cast.node].address + ": ");
      }
    }
    std::size_t next_missing = 0;
    const auto& missing = cast.answer.elements;
    for (std::size_t index = 0; index < open.items.size(); ++index) {
      item& each = open.items[index];
      const bool listed =
          next_missing < missing.size() && std::cmp_equal(missing[next_missing].integer, index);
      next_missing += listed ? 1U : 0U;
      const bool was_carried = each.count.carried();
      if (cast.no() && (listed || missing.empty())) {
        ++each.count.no;
        each.lacking |= only(cast.node);
      } else {
        ++(cast.trouble ? each.count.failed : each.count.yes);
      }
      weigh(each, was_carried, open.trouble);
    }
  }

  void weigh(item& key, bool was_carried, const failure& trouble) {
    subject& whole = subjects_[key.subject];
    if (key.count.carried()) {
      if (!was_carried && --whole.keys_unconfirmed == 0) {
        const auto ttl = ttl_of(*whole.of);
        settle(whole, {whole.of->term.prolong(valid_until(sent_, ttl), engine_.now())});
      }
      repair(whole.of, key);
    } else if (key.count.refused()) {
      settle(whole, {});
    } else if (key.count.settled()) {
      settle(whole, {.trouble = trouble});
    }
  }

  void settle(subject& whole, const verdict& result) {
    if (!std::exchange(whole.settled, true)) {
      on_verdict_(whole.of, result);
    }
  }

  void repair(const hold_ptr& of, item& key) {
    const node_set nodes = std::exchange(key.lacking, 0);
    if (nodes != 0 && ttl_of(*of).count() > 0 && of->active() && of->term.stands(engine_.now())) {
      ballot::start(engine_, {.question = engine_.make.repair(*of, *key.key),
                              .deadline = engine_.io_deadline(),
                              .subject = of,
                              .nodes = nodes});
    }
  }

  context& engine_;
  std::optional<std::chrono::milliseconds> ttl_;
  listener on_verdict_;
  clock::time_point sent_{};
  std::vector<subject> subjects_;
};

}  // namespace redlatch::detail
