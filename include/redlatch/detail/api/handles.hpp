#pragma once

#include <cstdint>
#include <memory>

// What the public types hold of the engine, without knowing what is inside.

namespace redlatch::detail {

struct hold;
struct lock_spec;
using hold_ptr = std::shared_ptr<hold>;
using spec_ptr = std::shared_ptr<const lock_spec>;

/// What keeps a hold.
enum class owner_kind : std::uint8_t {
  lease,        ///< A lease, on any thread.
  async_lease,  ///< A lease that belongs to no thread, and whose destructor never waits.
  scope,        ///< A lease that also counts as its thread's, for re-entry and deadlock checks.
  thread,       ///< A thread, until its `unlock`.
};

/// The value of an operation that has no result.
struct nothing {};

}  // namespace redlatch::detail
