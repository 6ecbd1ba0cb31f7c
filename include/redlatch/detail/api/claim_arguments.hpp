#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include <redlatch/clock.hpp>
#include <redlatch/detail/api/handles.hpp>

namespace redlatch::detail {

/// The order in which the record of a key of `once` is read.
enum record_field : std::size_t {
  result_field,
  fingerprint_field,
  attempt_field,
  record_field_count,
};

/// Where the answer to the first request of `once` says whether it took the lock.
inline constexpr std::size_t took_lock_field = record_field_count;

/// For the first request of `once`.
struct claim_arguments {
  /// Empty for none.
  std::string fingerprint;
  /// How long the record of an unfinished attempt stays.
  std::chrono::milliseconds record_ttl{};
  /// Of the caller's whole wait.
  clock::duration timeout{};
  owner_kind by = owner_kind::lease;
};

}  // namespace redlatch::detail
