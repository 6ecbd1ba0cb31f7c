#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/api/client_controls.hpp>
#include <redlatch/detail/os/wakeup_fd.hpp>
#include <redlatch/detail/testing/memory_server.hpp>

namespace redlatch::detail::testing {

inline constexpr const char* server_address = "the test server";

/// A `memory_server` on the clock of its clients, which any thread may use.
class shared_server {
 public:
  /// One client's link. The server's mutex guards it.
  struct link {
    /// Ends the client's poll when there is a notice.
    wakeup_fd wakeup;
    std::set<std::string> channels;
    std::vector<notice> notices;
  };

  const std::shared_ptr<shifted_clock> time = std::make_shared<shifted_clock>();

  void attach(link& added) {
    const std::scoped_lock guard{mutex_};
    links_.push_back(&added);
    added.notices.push_back(state_notice());
  }

  void detach(link& removed) {
    const std::scoped_lock guard{mutex_};
    std::erase(links_, &removed);
  }

  /// Gives a client's request its replies.
  void run(request& batch) {
    const std::scoped_lock guard{mutex_};
    ++activity_;
    batch.replies.clear();
    batch.link = 0;
    if (down_) {
      batch.replies.resize(batch.commands.size(), {.text = "it is down"});
      return;
    }
    session connection;
    for (const command& words : batch.commands) {
      batch.replies.push_back(execute(connection, words));
    }
    for (const command& words :
         batch.follow_up ? batch.follow_up(batch.replies) : std::vector<command>{}) {
      batch.replies.push_back(execute(connection, words));
    }
  }

  /// Runs a command of the test itself, also while it is down.
  reply call(const command& words) {
    const std::scoped_lock guard{mutex_};
    session connection;
    return execute(connection, words);
  }

  void set_down(bool down) {
    const std::scoped_lock guard{mutex_};
    if (std::exchange(down_, down) == down) {
      return;
    }
    for (link* each : links_) {
      tell(*each, state_notice());
      for (const std::string& channel : each->channels) {
        tell(*each, {down ? notice_type::unsubscribed : notice_type::subscribed, channel});
      }
    }
  }

  /// Makes every waiter look at its lock.
  void wake_waiters() {
    const std::scoped_lock guard{mutex_};
    for (link* each : links_) {
      for (const std::string& channel : each->channels) {
        deliver(*each, channel, "look");
      }
    }
  }

  void subscribe(link& from, const std::string& channel) {
    const std::scoped_lock guard{mutex_};
    from.channels.insert(channel);
    if (!down_) {
      tell(from, {notice_type::subscribed, channel});
    }
  }

  void unsubscribe(link& from, const std::string& channel) {
    const std::scoped_lock guard{mutex_};
    from.channels.erase(channel);
  }

  [[nodiscard]] bool has_notices(const link& of) {
    const std::scoped_lock guard{mutex_};
    return !of.notices.empty();
  }

  std::vector<notice> take_notices(link& of) {
    const std::scoped_lock guard{mutex_};
    of.wakeup.drain();
    return std::exchange(of.notices, {});
  }

  /// Rises with each request and notice, so it shows whether the clients have come to rest.
  [[nodiscard]] std::uint64_t activity() {
    const std::scoped_lock guard{mutex_};
    return activity_;
  }

 private:
  [[nodiscard]] server_time now() const {
    return std::chrono::floor<server_time>(time->now().time_since_epoch() + wall_clock_offset_);
  }

  [[nodiscard]] notice state_notice() const {
    return {down_ ? notice_type::disconnected : notice_type::connected, server_address,
            down_ ? "it is down" : ""};
  }

  void tell(link& to, notice news) {
    ++activity_;
    to.notices.push_back(std::move(news));
    to.wakeup.signal();
  }

  void deliver(link& to, const std::string& channel, const std::string& text) {
    if (!down_ && to.channels.contains(channel)) {
      tell(to, {notice_type::message, channel, text});
    }
  }

  reply execute(session& connection, const command& words) {
    reply result = data_.execute(connection, words, now());
    for (const published_message& message : std::exchange(data_.messages, {})) {
      for (link* each : links_) {
        deliver(*each, message.channel, message.text);
      }
    }
    return result;
  }

  std::mutex mutex_;
  /// It is read once, so a step of the wall clock expires no key.
  clock::duration wall_clock_offset_ =
      std::chrono::system_clock::now().time_since_epoch() - time->now().time_since_epoch();
  memory_server data_{"test", now()};
  std::vector<link*> links_;
  std::uint64_t activity_ = 0;
  bool down_ = false;
};

}  // namespace redlatch::detail::testing
