#pragma once

#include <cstdint>

#include "faults/dice.hpp"
#include "sim/incidents.hpp"
#include "sim/plan.hpp"
#include "sim/time.hpp"
#include "sim/trace.hpp"

namespace redlatch::sim {

/// What all parts of one run share.
struct world {
  world(std::uint64_t seed, sim::plan given, bool recording)
      : plan{std::move(given)}, dice{seed, 1}, trace{events, recording} {}

  [[nodiscard]] instant now() const { return events.now(); }

  /// From `least` to `most`, with each order of magnitude about as likely as the others.
  duration any_time(duration least, duration most) { return spread(dice, least, most); }

  const sim::plan plan;
  faults::dice dice;
  scheduler events;
  sim::trace trace;
  sim::incidents incidents;
  std::int64_t commands_run = 0;
};

}  // namespace redlatch::sim
