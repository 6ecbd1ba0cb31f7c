#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <redlatch/statistics.hpp>

namespace redlatch {
namespace detail {

/// Writes Prometheus's text format, whatever the locale.
class metrics_writer {
 public:
  void family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = std::string{"redlatch_"}.append(name);
    text_.append("# HELP ").append(name_).append(" ").append(help).append("\n");
    text_.append("# TYPE ").append(name_).append(" ").append(type).append("\n");
  }

  void sample(std::string_view suffix, std::string_view labels, std::string_view value) {
    text_.append(name_).append(suffix);
    if (!labels.empty()) {
      text_.append("{").append(labels).append("}");
    }
    text_.append(" ").append(value).append("\n");
  }

  void samples(const std::string& labels, const histogram& values) {
    std::uint64_t so_far = 0;
    for (std::size_t index = 0; index < values.buckets.size(); ++index) {
      so_far += values.buckets[index];
      std::string bucket = labels + ",le=\"";
      bucket += index < histogram::bounds.size() ? seconds(histogram::bounds[index]) : "+Inf";
      sample("_bucket", bucket + '"', std::to_string(so_far));
    }
    sample("_sum", labels, seconds(values.sum));
    sample("_count", labels, std::to_string(values.count));
  }

  static std::string label(const group_counters& of) {
    std::string text = "group=\"";
    for (const char each : of.group) {
      if (each == '"' || each == '\\' || each == '\n') {
        text += '\\';
      }
      text += each == '\n' ? 'n' : each;
    }
    return text + '"';
  }

  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  static std::string seconds(std::chrono::duration<double> value) {
    std::array<char, 32> digits{};
    return {digits.data(),
            std::to_chars(digits.data(), digits.data() + digits.size(), value.count()).ptr};
  }

  std::string name_;
  std::string text_;
};

}  // namespace detail

/// `stats` in Prometheus's text format. The only label is `group`: lock names are never labels.
inline std::string to_prometheus(const statistics& stats) {
  using writer = detail::metrics_writer;
  writer out;
  for (const auto& field : detail::counter_fields) {
    const bool counter = std::string_view{field.metric}.ends_with("_total");
    out.family(field.metric, counter ? "counter" : "gauge", field.help);
    for (const auto& group : stats.groups) {
      out.sample("", writer::label(group), std::to_string(group.*field.member));
    }
  }
  out.family("wait_seconds", "histogram", "Time from asking for a lock to getting it.");
  for (const auto& group : stats.groups) {
    out.samples(writer::label(group), group.wait_time);
  }
  out.family("hold_seconds", "histogram", "Length of the holds that have ended.");
  for (const auto& group : stats.groups) {
    out.samples(writer::label(group), group.hold_time);
  }
  out.family("dropped_events_total", "counter", "Events that on_event was too slow to be given.");
  out.sample("", "", std::to_string(stats.dropped_events));
  return out.text();
}

}  // namespace redlatch
