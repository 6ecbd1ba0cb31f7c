#include "faults/checker.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "faults/timeline.hpp"

namespace redlatch::faults {
namespace {

/// A part of a hold's valid time in which it must exclude others.
struct stretch {
  instant begin;
  instant end;
  std::size_t hold;
};

/// Applies the rules that concern one name.
class name_checker {
 public:
  name_checker(const history& past, std::size_t name, std::vector<violation>& found)
      : past_{past}, name_{past.names[name]}, bit_{just(name)}, found_{found} {
    for (std::size_t index = 0; index < past.holds.size(); ++index) {
      if ((hold(index).names & bit_) != 0 && hold(index).was_valid()) {
        holds_.push_back(index);
      }
    }
    std::ranges::sort(holds_, {}, [&](std::size_t index) { return hold(index).begin; });
    for (const lapse& each : past.lapses) {
      if ((each.names & bit_) != 0) {
        lapses_.push_back(each);
      }
    }
    std::ranges::sort(lapses_, {}, &lapse::from);
  }

  void check_overlaps() {
    std::vector<stretch> open;
    for (const stretch& next : stretches()) {
      std::erase_if(open, [&](const stretch& each) { return each.end <= next.begin; });
      open.push_back(next);
      if (name_.permits > 0) {
        count_permits(open);
      } else {
        find_rivals(open);
      }
    }
  }

  void check_fences() {
    std::multimap<std::uint64_t, std::size_t> earlier;
    for (const std::size_t index : holds_) {
      const hold_record& later = hold(index);
      if (later.fence == 0) {
        continue;
      }
      const auto above =
          std::find_if(earlier.lower_bound(later.fence), earlier.end(),
                       [&](const auto& each) { return !unordered(hold(each.second), later); });
      if (above != earlier.end()) {
        report(rule::fences, later.begin, "a fence did not rise", {above->second, index});
      }
      earlier.emplace(later.fence, index);
    }
  }

  // Each update adds one to what it read, so two that wrote the same value have lost one.
  void check_updates() {
    std::map<std::uint32_t, std::size_t> writers;
    for (const std::size_t index : holds_) {
      const hold_record& writer = hold(index);
      if (writer.wrote == 0 || std::countr_zero(writer.names) != std::countr_zero(bit_)) {
        continue;
      }
      const auto [first, added] = writers.emplace(writer.wrote, index);
      if (!added && !minted_apart(hold(first->second), writer)) {
        report(rule::updates, writer.begin, "an acknowledged update was overwritten",
               {first->second, index});
      }
    }
    if (!writers.empty() && writers.rbegin()->first > name_.stored) {
      const std::size_t last = writers.rbegin()->second;
      report(rule::updates, hold(last).begin, "the store ended below an acknowledged update",
             {last});
    }
  }

 private:
  [[nodiscard]] const hold_record& hold(std::size_t index) const { return past_.holds[index]; }

  void report(rule broken, instant when, const std::string& what, std::vector<std::size_t> holds) {
    found_.push_back({broken, when, name_.key + ": " + what, bit_, std::move(holds)});
  }

  [[nodiscard]] std::vector<stretch> stretches() const {
    std::vector<stretch> all;
    for (const std::size_t index : holds_) {
      instant begin = hold(index).begin;
      const instant end = hold(index).end();
      for (const lapse& each : lapses_) {
        if (hold(index).asked < each.to && each.from < end) {
          all.push_back({begin, each.from, index});
          begin = std::max(begin, each.to + name_.ttl);
        }
      }
      all.push_back({begin, end, index});
    }
    std::erase_if(all, [](const stretch& each) { return each.end <= each.begin; });
    std::ranges::sort(all, {}, &stretch::begin);
    return all;
  }

  void count_permits(const std::vector<stretch>& open) {
    if (std::cmp_greater(open.size(), name_.permits)) {
      std::vector<std::size_t> holders(open.size());
      std::ranges::transform(open, holders.begin(), &stretch::hold);
      report(rule::permits, open.back().begin, "more holders than permits", std::move(holders));
    }
  }

  void find_rivals(const std::vector<stretch>& open) {
    const stretch& newest = open.back();
    const bool alone = is_exclusive(hold(newest.hold).by.kind);
    for (std::size_t index = 0; index + 1 < open.size(); ++index) {
      const std::size_t rival = open[index].hold;
      const bool rival_alone = is_exclusive(hold(rival).by.kind);
      if (alone && rival_alone) {
        report(rule::exclusion, newest.begin, "two valid holders", {rival, newest.hold});
      } else if (alone || rival_alone) {
        report(rule::readers, newest.begin, "a reader beside a writer", {rival, newest.hold});
      }
    }
  }

  // Holds that a lapse let overlap have no order, unless one had its fence before the other asked.
  [[nodiscard]] bool unordered(const hold_record& first, const hold_record& second) const {
    return first.fenced_at >= second.asked && std::ranges::any_of(lapses_, [&](const lapse& each) {
             return std::min(first.asked, second.asked) < each.to && each.from <= second.begin &&
                    second.begin <= each.to + name_.ttl;
           });
  }

  // Two masters at once may mint the same fence, which no store can tell from one holder.
  [[nodiscard]] bool minted_apart(const hold_record& one, const hold_record& other) const {
    return one.fence == other.fence && std::ranges::any_of(lapses_, [&](const lapse& each) {
             return std::max(one.asked, other.asked) < each.to &&
                    std::min(one.fenced_at, other.fenced_at) > each.from;
           });
  }

  const history& past_;
  const lock_name& name_;
  name_set bit_;
  std::vector<violation>& found_;
  std::vector<std::size_t> holds_;  // Those that were ever valid, by their beginning.
  std::vector<lapse> lapses_;
};

void check_revivals(const history& past, std::vector<violation>& found) {
  for (std::size_t index = 0; index < past.holds.size(); ++index) {
    if (const hold_record& each = past.holds[index]; each.revived) {
      found.push_back(
          {rule::lost_for_good, each.end(), "a lost lease became valid", each.names, {index}});
    }
  }
}

void check_progress(const history& past, std::vector<violation>& found) {
  std::vector<taker> stuck = past.expected;
  for (const hold_record& each : past.holds) {
    if (each.asked >= past.calm && each.was_valid()) {
      std::erase(stuck, each.by);
    }
  }
  for (const taker& each : stuck) {
    found.push_back({rule::progress, past.calm, describe(each) + ": no hold after the faults"});
  }
}

// For how much of a period a worker could not renew. A restart or failover counts as all of it.
clock::duration time_disturbed(const history& past, const taker& who, instant from, instant to) {
  clock::duration total{};
  for (const auto* list : {&past.faults, &past.stalls}) {
    for (const fault_record& each : *list) {
      const auto overlap = std::min(each.to, to) - std::max(each.from, from);
      if (each.does != harm::none && (each.hits & just(who.worker)) != 0 && overlap >= 0s) {
        total += each.does == harm::outage ? overlap : to - from;
      }
    }
  }
  return total;
}

std::chrono::milliseconds ttl_of(const history& past, name_set names) {
  return past.names.at(static_cast<std::size_t>(std::countr_zero(names))).ttl;
}

// A hold survives an outage of two thirds of its ttl. The client gets half of that to reconnect.
void check_losses(const history& past, std::vector<violation>& found) {
  for (std::size_t index = 0; index < past.holds.size(); ++index) {
    const hold_record& each = past.holds[index];
    if (!each.lost || !each.renewed) {
      continue;
    }
    const auto ttl = ttl_of(past, each.names);
    const instant last_renewal = std::max(each.begin, each.end()) - ttl;
    if (ttl >= shortest_reliable_ttl &&
        time_disturbed(past, each.by, last_renewal, each.ended) < ttl / 3) {
      found.push_back(
          {rule::needless_loss, each.ended, "a hold was lost for no cause", each.names, {index}});
    }
  }
}

// After the last fault, a dead waiter can still be granted the lock, and keep it for one ttl.
void check_wait(const history& past, const wait_record& wait, std::vector<violation>& found) {
  instant free_since =
      std::max(wait.from, past.calm + dead_waiter_time + ttl_of(past, wait.behind));
  if (wait.to <= free_since) {
    return;
  }
  std::multimap<instant, instant> held{{wait.to, wait.to}};
  for (const hold_record& each : past.holds) {
    if ((each.names & wait.behind) != 0 && each.was_valid() && each.end() > free_since &&
        each.begin < wait.to) {
      held.emplace(each.begin, each.end());
    }
  }
  for (const auto& [begin, end] : held) {
    if (begin - free_since > longest_idle_time + time_disturbed(past, wait.by, free_since, begin)) {
      found.push_back(
          {rule::idle, begin,
           describe(wait.by) + ": waited for a free lock since " + stamp(past, free_since),
           wait.behind});
    }
    free_since = std::max(free_since, end);
  }
}

void report_job(const history& past, rule broken, const job_list& list, const entry& made,
                instant when, const std::string& what, std::vector<violation>& found) {
  found.push_back({broken, when,
                   std::string{job_names.at(static_cast<std::size_t>(list.of))} + " beside " +
                       past.names.at(list.beside).key + ", step " + std::to_string(made.step) +
                       ", call " + std::to_string(made.call) + ": " + what,
                   just(list.beside)});
}

// A server that forgets writes forgets locks and receipts with them, so no lapse excuses a step
// that is there twice.
void check_copy(const history& past, list_copy copy, std::vector<violation>& found) {
  std::ranges::sort(copy.entries);
  const auto twice = std::ranges::adjacent_find(copy.entries, {}, &entry::step);
  if (twice != copy.entries.end()) {
    report_job(past, rule::done_twice, copy.list, *twice, copy.to,
               "done again by call " + std::to_string(twice[1].call), found);
  }
  for (const job_record& each : past.jobs) {
    if (each.list != copy.list) {
      continue;
    }
    const bool there = std::ranges::binary_search(copy.entries, each.made);
    const auto may_have_lost_it = [&](const lapse& one) {
      return (one.names & just(copy.list.beside)) != 0 && one.to > each.asked && one.from < copy.to;
    };
    const auto may_have_lost_its_receipt = [&](const fault_record& one) {
      return one.does >= harm::restart && one.to > copy.from && one.from < each.ended;
    };
    if (each.told == job_record::outcome::stored && !there && each.ended < copy.from &&
        std::ranges::none_of(past.lapses, may_have_lost_it)) {
      report_job(past, rule::wrong_outcome, each.list, each.made, each.ended,
                 "confirmed, but missing", found);
    }
    if (each.told == job_record::outcome::not_stored && there &&
        std::ranges::none_of(past.faults, may_have_lost_its_receipt)) {
      report_job(past, rule::wrong_outcome, each.list, each.made, each.ended, "refused, but stored",
                 found);
    }
  }
}

// A tick's work returns once its entry is stored. If nothing disturbs the runner, that finishes it.
void check_ticks(const history& past, std::vector<violation>& found) {
  std::map<std::int64_t, const job_record*> latest;
  for (const job_record& each : past.jobs) {
    if (each.list.of != job::tick || each.told != job_record::outcome::stored) {
      continue;
    }
    const job_record* earlier = std::exchange(latest[each.made.step / steps_per_tick], &each);
    if (earlier != nullptr && time_disturbed(past, earlier->by, earlier->asked, each.ended) == 0s) {
      report_job(past, rule::done_twice, each.list, each.made, each.ended, "it had finished",
                 found);
    }
  }
}

}  // namespace

std::vector<violation> check(const history& past) {
  std::vector<violation> found;
  for (std::size_t name = 0; name < past.names.size(); ++name) {
    name_checker checker{past, name, found};
    checker.check_overlaps();
    checker.check_fences();
    checker.check_updates();
  }
  check_revivals(past, found);
  check_progress(past, found);
  check_losses(past, found);
  check_ticks(past, found);
  for (const list_copy& each : past.copies) {
    check_copy(past, each, found);
  }
  for (const wait_record& each : past.waits) {
    check_wait(past, each, found);
  }
  for (const std::string& each : past.leftovers) {
    found.push_back({rule::leftovers, past.calm, "left behind: " + each});
  }
  std::ranges::sort(found, {},
                    [](const violation& each) { return std::pair{each.when, each.broken}; });
  return found;
}

std::string explain(const history& past, const violation& found) {
  return found.text + "\n" + timeline(past, found.when, found.names, found.holds);
}

}  // namespace redlatch::faults
