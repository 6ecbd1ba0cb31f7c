#pragma once

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/store/store_request.hpp>
#include <redlatch/detail/util/redis_error.hpp>

/// The plain mutex without scripts: watch the key, read it, and write only if it has not changed.
namespace redlatch::detail::transactions {

inline bool holds(const key_state& key, const std::string& token) {
  return key.value.type == reply_type::string && key.value.text == token;
}

inline command prolong(const std::string& key, const key_state& state,
                       std::chrono::milliseconds ttl) {
  return {"PEXPIRE", key, std::to_string(std::max<std::int64_t>(state.time_left, ttl.count()))};
}

inline call acquire(const std::string& key, int slot, std::string token,
                    std::chrono::milliseconds ttl) {
  auto decide = [key, token = std::move(token), ttl](const key_state& state) {
    if (state.value.type == reply_type::nil) {
      return command{"SET", key, token, "PX", std::to_string(ttl.count())};
    }
    return holds(state, token) ? prolong(key, state, ttl) : command{};
  };
  return {.words = {key},
          .decide = std::move(decide),
          .slot = slot,
          .replicated = true,
          .grants = true};
}

inline call renew(const std::string& key, int slot, std::string token,
                  std::chrono::milliseconds ttl) {
  auto decide = [key, token = std::move(token), ttl](const key_state& state) {
    if (!holds(state, token)) {
      return command{};
    }
    // Even a look writes if it can, so that a demoted master refuses it.
    return ttl.count() > 0 || state.time_left > 0 ? prolong(key, state, ttl) : command{"PTTL", key};
  };
  return {.words = {key}, .decide = std::move(decide), .slot = slot, .replicated = ttl.count() > 0};
}

inline call release(const std::string& key, int slot, std::string token,
                    std::chrono::milliseconds keep) {
  auto decide = [key, token = std::move(token), keep](const key_state& state) {
    if (!holds(state, token)) {
      return command{};
    }
    return keep.count() > 0 ? command{"PEXPIRE", key, std::to_string(keep.count())}
                            : command{"DEL", key};
  };
  return {.words = {key}, .decide = std::move(decide), .slot = slot};
}

/// Fills in a request for a transaction. `wait` follows the write, if it is not empty.
inline void open(request& batch, const call& question, command wait) {
  const std::string& key = question.words.front();
  batch.commands = {{"WATCH", key}, {"GET", key}, {"PTTL", key}};
  batch.follow_up = [decide = question.decide,
                     wait = std::move(wait)](std::span<const reply> read) {
    const bool watched = read[0].type == reply_type::string && read[2].type == reply_type::integer;
    command write = watched ? decide({read[1], read[2].integer}) : command{};
    if (write.empty()) {
      return std::vector<command>{{"UNWATCH"}};
    }
    std::vector<command> rest{{"MULTI"}, std::move(write), {"EXEC"}};
    if (!wait.empty()) {
      rest.push_back(wait);
    }
    return rest;
  };
}

/// What a finished transaction says, in the form of a script's answer. Every command was answered.
inline reply conclude(const request& batch, const call& question) {
  const std::span<const reply> replies{batch.replies};
  const auto rest = replies.subspan(batch.commands.size());
  for (const auto part : {replies.first(3), rest.first(std::min<std::size_t>(rest.size(), 3))}) {
    for (const reply& each : part) {
      // To a holder, a key of another type is just not its own.
      if (each.type == reply_type::error &&
          (question.grants || !has_code(each.text, "WRONGTYPE"))) {
        return each;
      }
    }
  }
  if (rest.size() < 3) {
    return {.type = reply_type::nil};
  }
  if (rest[2].elements.empty()) {
    return {.type = reply_type::error, .text = "TRYAGAIN the key changed under the transaction"};
  }
  const reply& written = rest[2].elements.front();
  return written.type == reply_type::error ? written : reply{.type = reply_type::integer};
}

}  // namespace redlatch::detail::transactions
