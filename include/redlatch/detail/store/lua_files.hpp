#pragma once

#include <string_view>

// The text of each file in lua/.

namespace redlatch::detail::lua {

/// Each .lua file starts with `--lua_file{R"lua(` and ends with `--)lua"}`. To Lua those lines are
/// comments. To C++ they are this operator, on the file's text. So users need no build step.
struct lua_file {
  std::string_view text;
  constexpr std::string_view operator--() const noexcept { return text; }
};

// clang-format off
inline constexpr std::string_view acquire =
#include <redlatch/detail/store/lua/acquire.lua>
;
inline constexpr std::string_view acquire_all =
#include <redlatch/detail/store/lua/acquire_all.lua>
;
inline constexpr std::string_view check =
#include <redlatch/detail/store/lua/check.lua>
;
inline constexpr std::string_view claim =
#include <redlatch/detail/store/lua/claim.lua>
;
inline constexpr std::string_view common =
#include <redlatch/detail/store/lua/common.lua>
;
inline constexpr std::string_view downgrade =
#include <redlatch/detail/store/lua/downgrade.lua>
;
inline constexpr std::string_view encode_reply =
#include <redlatch/detail/store/lua/encode_reply.lua>
;
inline constexpr std::string_view fast_acquire_all_strings =
#include <redlatch/detail/store/lua/fast_paths/acquire_all_strings.lua>
;
inline constexpr std::string_view fast_acquire_hash =
#include <redlatch/detail/store/lua/fast_paths/acquire_hash.lua>
;
inline constexpr std::string_view fast_acquire_sorted_set =
#include <redlatch/detail/store/lua/fast_paths/acquire_sorted_set.lua>
;
inline constexpr std::string_view fast_acquire_string =
#include <redlatch/detail/store/lua/fast_paths/acquire_string.lua>
;
inline constexpr std::string_view fast_hand_over_string =
#include <redlatch/detail/store/lua/fast_paths/hand_over_string.lua>
;
inline constexpr std::string_view fast_release_sorted_set =
#include <redlatch/detail/store/lua/fast_paths/release_sorted_set.lua>
;
inline constexpr std::string_view fast_release_strings =
#include <redlatch/detail/store/lua/fast_paths/release_strings.lua>
;
inline constexpr std::string_view fence =
#include <redlatch/detail/store/lua/fence.lua>
;
inline constexpr std::string_view fence_counter =
#include <redlatch/detail/store/lua/fence_counter.lua>
;
inline constexpr std::string_view find_receipt =
#include <redlatch/detail/store/lua/find_receipt.lua>
;
inline constexpr std::string_view forget =
#include <redlatch/detail/store/lua/forget.lua>
;
inline constexpr std::string_view force_unlock =
#include <redlatch/detail/store/lua/force_unlock.lua>
;
inline constexpr std::string_view guarded =
#include <redlatch/detail/store/lua/guarded.lua>
;
inline constexpr std::string_view inspect =
#include <redlatch/detail/store/lua/inspect.lua>
;
inline constexpr std::string_view keep_waiting =
#include <redlatch/detail/store/lua/keep_waiting.lua>
;
inline constexpr std::string_view prolong =
#include <redlatch/detail/store/lua/prolong.lua>
;
inline constexpr std::string_view queue_abandoned =
#include <redlatch/detail/store/lua/queue/abandoned.lua>
;
inline constexpr std::string_view queue_enqueue =
#include <redlatch/detail/store/lua/queue/enqueue.lua>
;
inline constexpr std::string_view queue_grant =
#include <redlatch/detail/store/lua/queue/grant.lua>
;
inline constexpr std::string_view queue_records =
#include <redlatch/detail/store/lua/queue/records.lua>
;
inline constexpr std::string_view recognise =
#include <redlatch/detail/store/lua/recognise.lua>
;
inline constexpr std::string_view release =
#include <redlatch/detail/store/lua/release.lua>
;
inline constexpr std::string_view release_batch =
#include <redlatch/detail/store/lua/release_batch.lua>
;
inline constexpr std::string_view renew =
#include <redlatch/detail/store/lua/renew.lua>
;
inline constexpr std::string_view renew_record =
#include <redlatch/detail/store/lua/renew_record.lua>
;
inline constexpr std::string_view numbered_permits =
#include <redlatch/detail/store/lua/storage/numbered_permits.lua>
;
inline constexpr std::string_view permit_set =
#include <redlatch/detail/store/lua/storage/permit_set.lua>
;
inline constexpr std::string_view read_write_set =
#include <redlatch/detail/store/lua/storage/read_write_set.lua>
;
inline constexpr std::string_view redisson_channel =
#include <redlatch/detail/store/lua/storage/redisson_channel.lua>
;
inline constexpr std::string_view redisson_hash =
#include <redlatch/detail/store/lua/storage/redisson_hash.lua>
;
inline constexpr std::string_view sole_holder =
#include <redlatch/detail/store/lua/storage/sole_holder.lua>
;
inline constexpr std::string_view sorted_set =
#include <redlatch/detail/store/lua/storage/sorted_set.lua>
;
inline constexpr std::string_view string_key =
#include <redlatch/detail/store/lua/storage/string_key.lua>
;
// clang-format on

}  // namespace redlatch::detail::lua
