#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/lock/hold.hpp>
#include <redlatch/detail/lock/observer.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch::detail {

/// Counts what happens, and reports it as events.
class metrics {
 public:
  metrics(node_group& nodes, observer& outside)
      : nodes_{nodes}, observer_{outside}, ungrouped_{group("")} {}

  /// The counters of a group. They stay at this address.
  group_counters& group(const std::string& name) {
    group_counters& found = groups_[name];
    found.group = name;
    return found;
  }

  /// The same for no group. Any thread may call this one.
  [[nodiscard]] group_counters& ungrouped() const noexcept { return ungrouped_; }

  static void count(const lock_spec& spec, std::uint64_t counters::* field) noexcept {
    if (spec.group != nullptr) {
      ++(spec.group->*field);
    }
  }

  /// An event about a lock.
  void report(const lock_spec& spec, event_type type, clock::duration elapsed,
              std::string_view detail = {}) {
    if (reports(spec)) {
      publish(describe(spec, type, elapsed, detail));
    }
  }

  /// An event about a hold.
  void report(const hold& hold, event_type type, clock::duration elapsed,
              std::string_view detail = {}) {
    if (reports(*hold.spec)) {
      event what = describe(*hold.spec, type, elapsed, detail);
      what.token = nodes_.store().token(hold);
      what.fence = hold.fence;
      publish(std::move(what));
    }
  }

  /// An event about a server.
  void report(event_type type, const notice& news) {
    if (observer_.wants_events()) {
      publish({.type = type, .server = news.subject, .detail = news.text});
    }
  }

  void began(const hold& hold, clock::duration waited) {
    if (group_counters* counters = hold.spec->group) {
      ++counters->successes;
      ++counters->current_holds;
      counters->wait_time.add(waited);
      report(hold, event_type::acquired, waited);
    }
  }

  static void ended(const lock_spec& spec, clock::duration held) noexcept {
    if (spec.group != nullptr) {
      --spec.group->current_holds;
      spec.group->hold_time.add(held);
    }
  }

  /// An attempt to acquire has ended in an error.
  void failed(const lock_spec& spec, clock::duration waited, const failure& why) {
    count(spec, &counters::errors);
    report(spec, event_type::error, waited, why.text);
  }

  void misuse(const lock_spec& spec, std::string_view what) {
    count(spec, &counters::misuses);
    report(spec, event_type::misuse, {}, what);
  }

  void misuse(const hold& hold, std::string_view what) {
    count(*hold.spec, &counters::misuses);
    report(hold, event_type::misuse, {}, what);
  }

  [[nodiscard]] statistics snapshot() const {
    statistics all;
    all.dropped_events = dropped_;
    for (const auto& [name, part] : groups_) {
      all.groups.push_back(part);
      for (const counter_field& field : counter_fields) {
        all.*field.member += part.*field.member;
      }
      add(all.wait_time, part.wait_time);
      add(all.hold_time, part.hold_time);
    }
    return all;
  }

 private:
  static void add(histogram& total, const histogram& part) noexcept {
    for (std::size_t index = 0; index < total.buckets.size(); ++index) {
      total.buckets[index] += part.buckets[index];
    }
    total.count += part.count;
    total.sum += part.sum;
  }

  [[nodiscard]] bool reports(const lock_spec& spec) const noexcept {
    return spec.group != nullptr && observer_.wants_events();
  }

  [[nodiscard]] event describe(const lock_spec& spec, event_type type, clock::duration elapsed,
                               std::string_view detail) const {
    return {.type = type,
            .name = std::string{nodes_.name_of(spec.key)},
            .group = spec.group->group,
            .detail = std::string{detail},
            .elapsed = elapsed};
  }

  void publish(event what) { dropped_ += observer_.publish(std::move(what)) ? 0U : 1U; }

  node_group& nodes_;
  observer& observer_;
  std::map<std::string, group_counters> groups_;
  group_counters& ungrouped_;
  std::uint64_t dropped_ = 0;
};

}  // namespace redlatch::detail
