#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include <redlatch/clock.hpp>
#include <redlatch/detail/util/block_cache.hpp>

namespace redlatch::detail {

/// The keys of the open releases that are in the background, each with the time since which nobody
/// waits for it. It keeps only their hashes. A collision only makes a try wait a moment.
class background_releases {
 public:
  void add(const std::string& key, clock::time_point from) {
    const std::size_t code = hash(key);
    buckets_[code % bucket_count].emplace(code, from);
    ++size_;
  }

  /// Undoes one `add`.
  void remove(const std::string& key, clock::time_point from) {
    const std::size_t code = hash(key);
    bucket& entries = buckets_[code % bucket_count];
    entries.erase(entries.find(entry{code, from}));
    --size_;
  }

  /// Whether it has a release of `key` that was in the background by `time`.
  [[nodiscard]] bool contains(const std::string& key, clock::time_point time) const {
    if (size_ == 0) {
      return false;
    }
    const std::size_t code = hash(key);
    const bucket& entries = buckets_[code % bucket_count];
    const auto oldest = entries.lower_bound(entry{code, {}});
    return oldest != entries.end() && oldest->first == code && oldest->second <= time;
  }

 private:
  // One key can have thousands of releases, so a bucket is ordered. Usually it has at most one.
  using entry = std::pair<std::size_t, clock::time_point>;
  using bucket = std::multiset<entry, std::less<>, cached_allocator<entry>>;

  static constexpr std::size_t bucket_count = 128;
  static constexpr std::hash<std::string> hash{};

  std::array<bucket, bucket_count> buckets_;
  std::size_t size_ = 0;
};

}  // namespace redlatch::detail
