#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <redlatch/detail/quorum/node_group.hpp>
#include <redlatch/detail/runtime/expiry_watcher.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch::detail {

/// Counts what happens, and reports it as events.
class monitor {
 public:
  monitor(context& engine, notifier& out) : engine_{engine}, out_{out}, ungrouped_{group("")} {}

  /// The counters of a group. They stay at this address.
  group_counters& group(const std::string& name) {
    group_counters& found = groups_[name];
    found.group = name;
    return found;
  }

  /// The same for no group, without need of the reactor's mutex.
  [[nodiscard]] group_counters& ungrouped() const noexcept { return ungrouped_; }

  static void count(const lock_spec& spec, std::uint64_t counters::* field) noexcept {
    if (spec.group != nullptr) {
      ++(spec.group->*field);
    }
  }

  void report(const lock_spec& spec, event_type type, clock::duration elapsed,
              std::string_view detail = {}) {
    if (spec.group != nullptr && out_.listening()) {
      publish({.type = type,
               .name = std::string{engine_.name_of(spec.key)},
               .group = spec.group->group,
               .detail = std::string{detail},
               .elapsed = elapsed});
    }
  }

  void began(const lock_spec& spec, clock::duration waited) {
    if (spec.group != nullptr) {
      ++spec.group->successes;
      ++spec.group->current_holds;
      spec.group->wait_time.add(waited);
      report(spec, event_type::acquired, waited);
    }
  }

  static void ended(const lock_spec& spec, clock::duration held) noexcept {
    if (spec.group != nullptr) {
      --spec.group->current_holds;
      spec.group->hold_time.add(held);
    }
  }

  void misuse(const lock_spec& spec, std::string_view what) {
    count(spec, &counters::misuses);
    report(spec, event_type::misuse, {}, what);
  }

  void link_changed(const notice& news) {
    if (out_.listening()) {
      const bool up = news.type == notice_type::connected;
      publish({.type = up ? event_type::connected : event_type::disconnected,
               .server = news.subject,
               .detail = news.text});
    }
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

  void publish(event what) { dropped_ += out_.publish(std::move(what)) ? 0U : 1U; }

  context& engine_;
  notifier& out_;
  std::map<std::string, group_counters> groups_;
  group_counters& ungrouped_;
  std::uint64_t dropped_ = 0;
};

}  // namespace redlatch::detail
