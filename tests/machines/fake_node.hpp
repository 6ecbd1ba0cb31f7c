#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/detail/api/node.hpp>
#include <redlatch/detail/testing/memory_server.hpp>

namespace redlatch::machines {

using namespace std::chrono_literals;

/// Every request reaches its server at once, and its reply usually takes this long.
inline constexpr clock::duration round_trip = 1ms;

class fake_node;

/// An in-memory server, and what a test can do to it.
struct fake_server {
  fake_server(std::string name, const clock::time_point& time)
      : address{name}, now{time}, redis{std::move(name), server_now() - 24h} {}

  /// Runs a command for the test itself.
  reply call(const command& words) { return redis.execute(words, server_now()); }
  std::string get(const std::string& key) { return call({"GET", key}).text; }
  std::int64_t ttl(const std::string& key) { return call({"PTTL", key}).integer; }
  bool has(const std::string& key) { return call({"EXISTS", key}).integer == 1; }

  [[nodiscard]] detail::testing::server_time server_now() const {
    return std::chrono::duration_cast<detail::testing::server_time>(now.time_since_epoch());
  }

  std::string address;
  const clock::time_point& now;
  detail::testing::memory_server redis;
  /// It refuses connections.
  bool down = false;
  /// Requests wait, and run when it thaws, even those that have timed out.
  bool frozen = false;
  bool drops_messages = false;
  /// To the clients that connect from now on, it is a Cluster of two masters.
  bool sharded = false;
  /// How long a reply or a message takes.
  clock::duration latency = round_trip;
  /// Sees each command of a client first. If it gives a reply, the command does not run.
  std::function<std::optional<reply>(const command&)> intercept;
  /// The first command of each request that has arrived.
  std::vector<command> requests;
  /// How many of them a real connection would also write to its links that timed out.
  int releases_of_late_tokens = 0;
  std::vector<fake_node*> clients;
};

/// One client's connection to a `fake_server`.
class fake_node final : public detail::node {
 public:
  explicit fake_node(fake_server& server) : server_{server} { server.clients.push_back(this); }
  fake_node(const fake_node&) = delete;
  fake_node& operator=(const fake_node&) = delete;
  ~fake_node() override { std::erase(server_.clients, this); }

  void submit(request& batch) override { unsent_.push_back(&batch); }

  [[nodiscard]] bool sharded() const override { return server_.sharded; }
  [[nodiscard]] std::size_t shard_of(int slot) const override { return slot < 8192 ? 0 : 1; }

  void prepare(poll_set& polls) override {
    const bool gets_through = !server_.frozen && !delayed;
    if (gets_through) {
      for (request& late : std::exchange(timed_out_, {})) {
        run(late);
      }
    }
    for (; !unsent_.empty() && gets_through; unsent_.pop_front()) {
      request& batch = *unsent_.front();
      run(batch);
      if (polls.now + server_.latency > batch.deadline) {
        time_out(batch);
      }
      answered_.emplace(std::min(polls.now + server_.latency, batch.deadline), &batch);
    }
    for (const request* each : unsent_) {
      polls.wake_by(each->deadline);
    }
    polls.wake_by(answered_.empty() ? clock::time_point::max() : answered_.begin()->first);
    polls.wake_by(notices_.empty() ? clock::time_point::max() : notices_.front().first);
  }

  void advance(const poll_set& polls, progress& results) override {
    while (!answered_.empty() && answered_.begin()->first <= polls.now) {
      results.finished.push_back(answered_.extract(answered_.begin()).mapped());
    }
    for (; !notices_.empty() && notices_.front().first <= polls.now; notices_.pop_front()) {
      results.notices.push_back(notices_.front().second);
    }
    std::erase_if(unsent_, [&](request* each) {
      if (each->deadline > polls.now) {
        return false;
      }
      timed_out_.push_back(*each);
      time_out(*each);
      results.finished.push_back(each);
      return true;
    });
  }

  void subscribe(const std::string& channel, int /*slot*/) override {
    if (!denied_channels) {
      channels_.insert(channel);
      notify({notice_type::subscribed, channel, {}});
    }
  }

  void unsubscribe(const std::string& channel) override { channels_.erase(channel); }

  [[nodiscard]] std::string address() const override { return server_.address; }
  [[nodiscard]] std::size_t subscriptions() const { return channels_.size(); }

  /// Tells the client that its link was cut. Later requests go on a new one.
  void cut() {
    ++link_;
    notify({notice_type::disconnected, address(), "cut"});
  }

  /// Tells the client that its subscriptions were lost, and are back.
  void subscribe_again() {
    for (const std::string& channel : channels_) {
      notify({notice_type::unsubscribed, channel, {}});
      notify({notice_type::subscribed, channel, {}});
    }
  }

  /// As `fake_server::frozen`, but for this client alone.
  bool delayed = false;
  /// It gets no subscription.
  bool denied_channels = false;

 private:
  static void time_out(request& batch) {
    batch.replies.assign(batch.commands.size(), {.type = reply_type::unknown, .text = "silence"});
  }

  void notify(notice news) {
    notices_.emplace_back(server_.now + server_.latency, std::move(news));
  }

  void run(request& batch) {
    batch.link = link_;
    if (server_.down) {
      batch.replies.assign(batch.commands.size(), {.text = "connection refused"});
      return;
    }
    server_.requests.push_back(batch.commands.front());
    server_.releases_of_late_tokens += batch.removes_late_token ? 1 : 0;
    run(batch.commands, batch.replies);
    if (batch.follow_up) {
      run(batch.follow_up(batch.replies), batch.replies);
    }
    for (const auto& message : std::exchange(server_.redis.messages, {})) {
      for (fake_node* each : server_.clients) {
        if (each->channels_.contains(message.channel) && !server_.drops_messages) {
          each->notify({notice_type::message, message.channel, message.text});
        }
      }
    }
  }

  void run(const std::vector<command>& commands, std::vector<reply>& replies) {
    for (const command& words : commands) {
      std::optional<reply> instead = server_.intercept ? server_.intercept(words) : std::nullopt;
      replies.push_back(instead ? *instead
                                : server_.redis.execute(session_, words, server_.server_now()));
    }
  }

  fake_server& server_;
  std::uint64_t link_ = 1;
  detail::testing::session session_;
  std::deque<request*> unsent_;
  std::vector<request> timed_out_;
  std::multimap<clock::time_point, request*> answered_;
  std::deque<std::pair<clock::time_point, notice>> notices_;
  std::set<std::string> channels_;
};

/// Cuts the server's links and drops its data. Its uptime begins `down_for` from now.
inline void restart_empty(fake_server& server, std::chrono::milliseconds down_for = {}) {
  server.redis = {"restarted " + server.address, server.server_now() + down_for};
  std::ranges::for_each(server.clients, &fake_node::cut);
}

}  // namespace redlatch::machines
