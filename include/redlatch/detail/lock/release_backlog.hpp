#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/release_op.hpp>

namespace redlatch::detail {

/// Some keys of a release, which go in one request.
struct pending_release {
  enum class step : std::uint8_t {
    release,
    leave_queue,    ///< The release ran during a slot migration, and could not reach the queue.
    release_again,  ///< The entry is gone, but it may have been granted the lock before that.
  };

  std::shared_ptr<release_op> whole;
  std::span<const std::string> keys;
  /// `hold::token_writes` when it was sent.
  std::uint16_t writes_seen = 0;
  step next = step::release;
  /// The node has answered it, and it goes again only in case a lost request has arrived since.
  bool is_precaution = false;
  /// When the node began to refuse it, if its last answer was a refusal.
  clock::time_point refused_since = never;
  /// When its last delayed sending was due. That one ran on the server after this time.
  clock::time_point due{};
};

/// The releases that wait to be sent to one server again. They go in rounds, one at a time.
///
/// A slow server makes acquires time out, and each of those adds releases. If they went at full
/// speed, they would keep the server slow. So a round is large only while the server keeps up, and
/// the delayed releases take at most a quarter of its time.
class release_backlog {
 public:
  [[nodiscard]] bool full() const noexcept { return urgent_.size() + delayed_.size() >= limit; }

  /// Adds a release for the next round that has room.
  void add(pending_release part) {
    std::ranges::transform(part.keys, std::inserter(urgent_keys_, urgent_keys_.end()), hash);
    urgent_.push_back(std::move(part));
  }

  /// Whether such a release of one of these keys waits for a round, or is in the open one. If two
  /// keys have one hash, it may wrongly say yes.
  [[nodiscard]] bool is_repeating(std::span<const std::string> keys) const {
    return !urgent_keys_.empty() && std::ranges::any_of(keys, [this](const std::string& key) {
      return urgent_keys_.contains(hash(key));
    });
  }

  /// Adds a release that goes behind those, and no sooner than `due`.
  void add_delayed(pending_release part, clock::time_point due) {
    part.due = due;
    delayed_.emplace(due, std::move(part));
  }

  /// When to begin a round, or `never`.
  [[nodiscard]] clock::time_point next_round(clock::time_point now) const noexcept {
    if (open_ > 0) {
      return never;
    }
    return std::min(urgent_.empty() ? never : now + least_pause,
                    delayed_.empty() ? never : std::max(delayed_.begin()->first, delayed_resume_));
  }

  /// Takes the releases of a round, and drops those on the way that are not `needed`. With `all` it
  /// takes whatever is due. `on_result` must follow for each.
  template <class Needed>
  std::vector<pending_release> begin_round(clock::time_point now, bool all, Needed needed) {
    std::vector<pending_release> round;
    const std::size_t most = all ? limit : size_;
    const auto take = [&](pending_release& part) {
      if (needed(part)) {
        round.push_back(std::move(part));
      }
    };
    for (; !urgent_.empty() && round.size() < most; urgent_.pop_front()) {
      std::ranges::transform(urgent_.front().keys, std::back_inserter(round_keys_), hash);
      take(urgent_.front());
    }
    const std::size_t urgent = round.size();
    // Releases that fail again and again must not keep the delayed ones out.
    const std::size_t with_delayed = std::max(most, urgent + ((most + 1) / 2));
    while ((all || now >= delayed_resume_) && round.size() < with_delayed && !delayed_.empty() &&
           delayed_.begin()->first <= now) {
      take(delayed_.extract(delayed_.begin()).mapped());
    }
    has_delayed_ = round.size() > urgent;
    began_at_ = now;
    open_ += round.size();
    is_full_ = round.size() >= size_;
    has_failed_ = false;
    if (open_ == 0) {
      forget_round_keys();
    }
    return round;
  }

  /// A release of the round has ended. The server keeps up if a round takes less than `margin`
  /// longer than one release alone. That differs among the masters of a Cluster.
  void on_result(bool failed, clock::time_point now, clock::duration margin) noexcept {
    has_failed_ = has_failed_ || failed;
    if (--open_ > 0) {
      return;
    }
    forget_round_keys();
    const clock::duration took = now - began_at_;
    if (!has_failed_) {
      least_time_ = size_ == 1 ? took : std::min(least_time_, took);
    }
    if (has_failed_) {
      size_ = 1;
    } else if (took - least_time_ >= margin) {
      size_ = std::max<std::size_t>(size_ / 2, 1);
    } else if (is_full_) {
      size_ = std::clamp(2 * size_, usual_size, most_size);
    }
    if (has_delayed_) {
      delayed_resume_ = now + std::clamp<clock::duration>(3 * took, least_pause, longest_pause);
    }
  }

  static constexpr std::chrono::seconds longest_pause{10};

 private:
  static constexpr std::size_t limit = 100'000;
  static constexpr std::size_t usual_size = 16;
  static constexpr std::size_t most_size = 1024;
  static constexpr std::chrono::milliseconds least_pause{50};
  static constexpr std::hash<std::string> hash{};

  void forget_round_keys() noexcept {
    for (const std::size_t key : std::exchange(round_keys_, {})) {
      urgent_keys_.erase(urgent_keys_.find(key));
    }
  }

  std::deque<pending_release> urgent_;
  std::multiset<std::size_t> urgent_keys_;  // The hashes of their keys, and `round_keys_`.
  std::multimap<clock::time_point, pending_release> delayed_;
  clock::time_point delayed_resume_{};
  std::size_t size_ = usual_size;                        // Of the next round.
  clock::duration least_time_ = clock::duration::max();  // Of a round, since the last of size 1.
  // About the open round:
  std::size_t open_ = 0;
  std::vector<std::size_t> round_keys_;  // Those that it has taken from `urgent_`.
  clock::time_point began_at_{};
  bool is_full_ = false;
  bool has_delayed_ = false;
  bool has_failed_ = false;
};

}  // namespace redlatch::detail
