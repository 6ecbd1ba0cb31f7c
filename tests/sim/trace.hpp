#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>

#include "sim/time.hpp"

namespace redlatch::sim {

/// A promise that was broken. Throwing it ends the run.
struct violation {
  /// One word, by which tests and scripts tell the rules apart.
  std::string rule;
  /// The locks that it is about.
  std::vector<std::string> names;
  std::string text;
};

inline std::string in_seconds(duration time) {
  const auto micros =
      std::chrono::duration_cast<std::chrono::microseconds>(time < 0s ? -time : time).count();
  return (time < 0s ? "-" : "") + std::to_string(micros / 1'000'000) + '.' +
         std::to_string(1'000'000 + (micros % 1'000'000)).substr(1) + " s";
}

inline std::string describe(const reply& value) {
  switch (value.type) {
    case reply_type::integer:
      return std::to_string(value.integer);
    case reply_type::nil:
      return "nil";
    case reply_type::array: {
      std::string text;
      for (const reply& each : value.elements) {
        text += (text.empty() ? "" : " ") + describe(each);
      }
      return '[' + text + ']';
    }
    default:
      return value.text.substr(0, value.text.find('\r'));
  }
}

/// What happened in a run. Every run hashes it. Only a run that records also puts it into words,
/// so a failure is explained by running its seed again.
class trace {
 public:
  struct line {
    instant time;
    std::string text;
  };

  trace(const scheduler& clock, bool recording) : clock_{clock}, recording_{recording} {}

  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  [[nodiscard]] std::vector<line> take_lines() { return std::move(lines_); }

  /// Hashes the time and `facts`. `words` gives the line, and must change nothing.
  template <class Words, class... Facts>
  void add(Words words, const Facts&... facts) {
    mix(static_cast<std::uint64_t>(clock_.now().count()));
    (mix(facts), ...);
    if (recording_) {
      lines_.push_back({clock_.now(), words()});
    }
  }

  static std::uint64_t mixed(std::uint64_t hash, std::uint64_t fact) {
    hash = (hash ^ fact) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29U);
  }

 private:
  void mix(std::uint64_t fact) { hash_ = mixed(hash_, fact); }

  void mix(std::string_view text) {
    std::uint64_t sum = text.size();
    for (const char each : text) {
      sum = (sum * 33) + static_cast<unsigned char>(each);
    }
    mix(sum);
  }

  void mix(const command& words) {
    for (const std::string& word : words) {
      mix(std::string_view{word});
    }
  }

  void mix(const reply& value) {
    mix(static_cast<std::uint64_t>(value.integer));
    mix(std::string_view{value.text});
    for (const reply& each : value.elements) {
      mix(each);
    }
  }

  const scheduler& clock_;
  bool recording_;
  std::uint64_t hash_ = 0;
  std::vector<line> lines_;
};

}  // namespace redlatch::sim
