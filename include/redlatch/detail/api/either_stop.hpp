#pragma once

#include <stop_token>

namespace redlatch::detail {

/// For a `std::stop_callback` that passes a stop on.
struct stopper {
  std::stop_source target;
  // It stops a copy, because a callback of the target may destroy this object.
  void operator()() const noexcept { std::stop_source{target}.request_stop(); }
};

/// A stop token that fires when either of two others does, for as long as this object lives.
class either_stop {
 public:
  either_stop(const std::stop_token& first, const std::stop_token& second)
      : on_first_{first, stopper{source_}}, on_second_{second, stopper{source_}} {}

  [[nodiscard]] std::stop_token get_token() const noexcept { return source_.get_token(); }
  [[nodiscard]] bool stop_requested() const noexcept { return source_.stop_requested(); }

 private:
  std::stop_source source_;
  std::stop_callback<stopper> on_first_;
  std::stop_callback<stopper> on_second_;
};

}  // namespace redlatch::detail
