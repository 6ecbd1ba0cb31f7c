#pragma once

#include <string>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>

namespace redlatch::detail::net {

/// Decides which server gets a request or a subscription. The calls are those of the connection
/// concepts.
class deployment {
 public:
  deployment() = default;
  deployment(const deployment&) = delete;
  deployment& operator=(const deployment&) = delete;
  virtual ~deployment() = default;

  virtual void submit(request& batch) = 0;
  virtual void prepare(poll_set& polls) = 0;
  virtual void advance(const poll_set& polls, progress& results) = 0;
  virtual void subscribe(const std::string& channel, int slot) = 0;
  virtual void unsubscribe(const std::string& channel) = 0;
  [[nodiscard]] virtual bool sharded() const noexcept { return false; }
  [[nodiscard]] virtual std::vector<int> shards() const { return {}; }
};

/// Moves finished jobs to the caller's results.
inline void report(std::vector<job>& done, progress& results) {
  for (const job& each : done) {
    results.finished.push_back(each.batch);
  }
  done.clear();
}

}  // namespace redlatch::detail::net
