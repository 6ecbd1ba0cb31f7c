#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iomanip>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "faults/history.hpp"

namespace redlatch::faults {

inline std::string describe(const taker& who) {
  return "worker " + std::to_string(who.worker) + "." + std::to_string(who.thread) + " " +
         std::string{name_of(who.kind)};
}

/// Seconds since the round began, to the microsecond.
inline std::string stamp(const history& past, instant when) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(6)
      << std::chrono::duration<double>{when - past.started}.count();
  return out.str();
}

inline std::string describe(const history& past, const hold_record& hold) {
  std::string text = describe(hold.by) + ", asked " + stamp(past, hold.asked);
  text += hold.fence != 0 ? ", fence " + std::to_string(hold.fence) : "";
  text += hold.wrote != 0 ? ", wrote " + std::to_string(hold.wrote) : "";
  text += hold.refused_by_store ? ", refused by the store" : "";
  text += hold.lost ? ", lost" : "";
  text += hold.ended == instant::max() ? ", never released" : "";
  return text;
}

/// One line for each fault and lapse of the last seconds before `when`, for the holds of `names`
/// that began nearest to it, and for the `marked` holds.
inline std::string timeline(const history& past, instant when, name_set names = 0,
                            const std::vector<std::size_t>& marked = {}) {
  constexpr std::size_t neighbours = 12;
  std::multimap<instant, std::string> lines;
  const auto add = [&](const char* mark, instant from, instant to, const std::string& text) {
    lines.emplace(from, mark + stamp(past, from) + " .. " + stamp(past, to) + "  " + text + "\n");
  };
  const auto near = [&](instant from, instant to) { return from < when + 1s && to > when - 5s; };
  for (const fault_record& each : past.faults) {
    if (near(each.from, each.to)) {
      add("    ", each.from, each.to, "fault: " + each.text);
    }
  }
  for (const fault_record& each : past.stalls) {
    if (near(each.from, each.to)) {
      add("    ", each.from, each.to, each.text);
    }
  }
  for (const lapse& each : past.lapses) {
    if (near(each.from, each.to) && (each.names & names) != 0) {
      add("    ", each.from, each.to, "lapse: writes may be lost");
    }
  }
  std::multimap<clock::duration, std::size_t> nearest;
  for (std::size_t index = 0; index < past.holds.size(); ++index) {
    const hold_record& each = past.holds[index];
    if (std::ranges::find(marked, index) != marked.end()) {
      add("  > ", each.begin, each.end(), describe(past, each));
    } else if ((each.names & names) != 0 && each.was_valid()) {
      nearest.emplace(std::chrono::abs(each.begin - when), index);
    }
    if (nearest.size() > neighbours) {
      nearest.erase(std::prev(nearest.end()));
    }
  }
  for (const auto& [distance, index] : nearest) {
    add("    ", past.holds[index].begin, past.holds[index].end(),
        describe(past, past.holds[index]));
  }
  std::string text;
  for (const auto& [from, line] : lines) {
    text += line;
  }
  return text;
}

}  // namespace redlatch::faults
