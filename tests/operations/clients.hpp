#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <redlatch/locks.hpp>

#include "support/eventually.hpp"
#include "support/files.hpp"
#include "support/server.hpp"

namespace redlatch::test {

using namespace std::chrono_literals;

/// Only one file compiles the engine.
client connect(const std::string& url, client_options options = {});

/// The first block of code in `language` on a page of the docs.
std::string documented(const std::string& page, const std::string& language);

/// The code that `call` throws, or no error.
template <class Call>
std::error_code code_of(Call call) {
  try {
    static_cast<void>(call());
  } catch (const error& thrown) {
    return thrown.code();
  }
  return {};
}

/// Records a client's events.
class event_log {
 public:
  [[nodiscard]] std::function<void(const event&)> listener() const {
    return [shared = state_](const event& what) {
      const std::scoped_lock guard{shared->mutex};
      shared->events.push_back(what);
    };
  }

  [[nodiscard]] std::vector<event> of(event_type type) const {
    const std::scoped_lock guard{state_->mutex};
    std::vector<event> found;
    std::ranges::copy_if(state_->events, std::back_inserter(found),
                         [type](const event& each) { return each.type == type; });
    return found;
  }

  /// Waits for the first of a type.
  [[nodiscard]] event first(event_type type) const {
    wait_until("the event comes", [&] { return !of(type).empty(); });
    return of(type).front();
  }

 private:
  struct state {
    std::mutex mutex;
    std::vector<event> events;
  };
  std::shared_ptr<state> state_ = std::make_shared<state>();
};

}  // namespace redlatch::test
