#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <redlatch/detail/store/kinds.hpp>
#include <redlatch/detail/store/lua_files.hpp>
#include <redlatch/detail/util/text.hpp>

// Assembles the scripts from the files in lua/. Unless its request says that it is not
// `idempotent`, a script may run twice with the same effect as once. `store_request` says how a
// script answers yes and no.

namespace redlatch::detail {

/// What a script does. Each has a file of that name in lua/.
enum class script_name : std::uint8_t {
  acquire,
  acquire_all,
  keep_waiting,
  release,
  release_batch,
  renew,
  fence,
  downgrade,
  inspect,
  force_unlock,
  check,
  guarded,
  find_receipt,
  claim,
  renew_record,
  forget,
};

/// In the order of `script_name`.
inline constexpr std::array<std::string_view, 16> script_names{
    "acquire",      "acquire_all", "keep_waiting", "release",      "release_batch", "renew",
    "fence",        "downgrade",   "inspect",      "force_unlock", "check",         "guarded",
    "find_receipt", "claim",       "renew_record", "forget"};

/// What a script's text depends on, beside its name.
struct script_variant {
  storage stored_as = storage::string_key;
  bool redlock = false;
  bool cluster = false;
};

/// The helpers, and the functions of the variant's storage.
inline std::string storage_source(script_variant variant) {
  const std::string common =
      concatenate({"local on_cluster = ", variant.cluster ? "true" : "false", lua::common});
  switch (variant.stored_as) {
    case storage::string_key:
      return concatenate({common, lua::sole_holder, lua::string_key});
    case storage::read_write_set:
      return concatenate({common, lua::sorted_set, lua::read_write_set});
    case storage::permit_set:
      return concatenate(
          {common, lua::sorted_set, lua::permit_set, variant.redlock ? lua::numbered_permits : ""});
    case storage::redisson_hash:
      break;
  }
  return concatenate({common, lua::sole_holder, lua::redisson_channel, lua::redisson_hash});
}

/// The start of a script, for its most common cases. Lua pays for each function that a run defines,
/// and this returns before any. Where it does not apply, it changes nothing.
inline std::string fast_path(script_name name, storage stored_as) {
  const bool string = stored_as == storage::string_key;
  const bool hash = stored_as == storage::redisson_hash;
  if (name == script_name::acquire_all) {
    return std::string{lua::fast_acquire_all_strings};
  }
  if (name == script_name::acquire && !string) {
    return std::string{hash ? lua::fast_acquire_hash : lua::fast_acquire_sorted_set};
  }
  if (name == script_name::acquire) {
    return std::string{lua::fast_acquire_string};
  }
  if (name == script_name::release && string) {
    return concatenate({lua::fast_release_strings, lua::fast_hand_over_string});
  }
  if (name == script_name::release && !hash) {
    return std::string{lua::fast_release_sorted_set};
  }
  return {};
}

/// The release script as a function, for a commit. A run that does not call it defines none of the
/// functions in it.
inline std::string release_function(storage stored_as) {
  return concatenate({"\nlocal function release(KEYS, ARGV)",
                      fast_path(script_name::release, stored_as), lua::queue_records,
                      lua::queue_grant, lua::release, "\nend"});
}

/// A whole script, but for its fast path.
inline std::string general_source(script_name name, script_variant variant) {
  const std::string base = storage_source(variant);
  switch (name) {
    case script_name::acquire:
      return concatenate({base, lua::prolong, lua::queue_records, lua::queue_grant,
                          lua::queue_enqueue, lua::queue_abandoned, lua::fence_counter,
                          lua::acquire});
    case script_name::acquire_all:
      return concatenate({base, lua::prolong, lua::acquire_all});
    case script_name::keep_waiting:
      return concatenate({base, lua::queue_records, lua::queue_abandoned, lua::keep_waiting});
    case script_name::release:
      return concatenate({base, lua::queue_records, lua::queue_grant, lua::release});
    case script_name::release_batch:
      return std::string{lua::release_batch};
    case script_name::renew:
      return concatenate({base, lua::prolong, lua::renew});
    case script_name::fence:
      return concatenate({base, lua::fence_counter, lua::fence});
    case script_name::downgrade:
      return concatenate(
          {base, lua::prolong, lua::queue_records, lua::queue_grant, lua::downgrade});
    case script_name::check:
      return std::string{lua::check};
    case script_name::inspect:
      return concatenate({base, lua::recognise, lua::inspect});
    case script_name::guarded:
      return concatenate({base, lua::prolong, release_function(variant.stored_as),
                          lua::encode_reply, lua::guarded});
    case script_name::find_receipt:
      return std::string{lua::find_receipt};
    case script_name::claim:
      return std::string{lua::claim};
    case script_name::renew_record:
      return std::string{lua::renew_record};
    case script_name::forget:
      return std::string{lua::forget};
    case script_name::force_unlock:
      break;
  }
  return concatenate(
      {base, lua::redisson_channel, lua::recognise, lua::queue_records, lua::force_unlock});
}

/// Lua without its comment lines and indentation, which some requests would carry for nothing.
inline std::string without_comments(std::string_view source) {
  std::string text;
  while (!source.empty()) {
    std::string_view line = take_until(source, '\n');
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    if (!line.empty() && !line.starts_with("--")) {
      text.append(line).append("\n");
    }
  }
  return text;
}

/// A script as it is sent.
inline std::string script_source(script_name name, script_variant variant) {
  return without_comments(
      concatenate({fast_path(name, variant.stored_as), "\n", general_source(name, variant)}));
}

}  // namespace redlatch::detail
