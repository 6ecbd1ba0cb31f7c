#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace redlatch::detail::testing {

/// Fields and their values, in the order of insertion.
using hash_value = std::vector<std::pair<std::string, std::string>>;
using list_value = std::deque<std::string>;
/// Scores and their members, in ascending order.
using sorted_set_value = std::vector<std::pair<double, std::string>>;

/// What a key holds.
struct stored_value {  // NOLINT(bugprone-exception-escape): moving a deque may allocate
  std::variant<std::string, hash_value, list_value, sorted_set_value> data{};
  /// The last millisecond since 1970 in which the key exists.
  std::optional<std::int64_t> expires_at{};
};

/// The keys of one server. Times are milliseconds since 1970, and the caller supplies them. A copy
/// is a snapshot.
class keyspace {
 public:
  using key_map = std::map<std::string, stored_value, std::less<>>;

  /// Null if the key is absent or has expired.
  stored_value* find(std::string_view key, std::int64_t now) {
    const auto found = keys_.find(key);
    if (found == keys_.end()) {
      return nullptr;
    }
    if (has_expired(found->second, now)) {
      erase(key);
      return nullptr;
    }
    return &found->second;
  }

  /// Makes or replaces a key.
  stored_value& put(const std::string& key, stored_value value) {
    note_write(key);
    return keys_.insert_or_assign(key, std::move(value)).first->second;
  }

  void erase(std::string_view key) {
    if (const auto found = keys_.find(key); found != keys_.end()) {
      note_write(key);
      keys_.erase(found);
    }
  }

  /// Must follow each change to a value in place. It removes a collection that has become empty.
  void changed(std::string_view key, const stored_value& value) {
    const auto is_empty = [](const auto& data) {
      return !std::is_same_v<decltype(data), const std::string&> && data.empty();
    };
    if (std::visit(is_empty, value.data)) {
      erase(key);
    } else {
      note_write(key);
    }
  }

  /// The keys that exist now, in byte order.
  const key_map& all(std::int64_t now) {
    for (auto next = keys_.begin(); next != keys_.end();) {
      const auto& [key, value] = *next++;
      if (has_expired(value, now)) {
        erase(key);
      }
    }
    return keys_;
  }

  /// Sets `*flag` when the key is next written, unless the flag has been destroyed by then.
  void watch(const std::string& key, const std::shared_ptr<bool>& flag) {
    std::erase_if(watchers_, [](const auto& each) { return each.second.expired(); });
    watchers_.emplace_back(key, flag);
  }

  /// Rises with every write. It serves as a replication offset.
  [[nodiscard]] std::uint64_t writes() const noexcept { return writes_; }

 private:
  static bool has_expired(const stored_value& value, std::int64_t now) noexcept {
    return value.expires_at && now > *value.expires_at;
  }

  void note_write(std::string_view key) {
    ++writes_;
    for (const auto& [watched, flag] : watchers_) {
      if (const auto alive = watched == key ? flag.lock() : nullptr) {
        *alive = true;
      }
    }
  }

  key_map keys_;
  std::vector<std::pair<std::string, std::weak_ptr<bool>>> watchers_;
  std::uint64_t writes_ = 0;
};

}  // namespace redlatch::detail::testing
