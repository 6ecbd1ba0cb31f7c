#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>

#include "sim/servers.hpp"

namespace redlatch::sim {

/// What the links of one process have in common.
struct link_context {
  sim::world& world;
  sim::network& network;
  sim::servers& servers;
  std::size_t process;
  /// Makes the process take a turn.
  std::function<void()> wake;
};

/// The reply that sends a request to the other server, or null. Only reads precede a follow-up, so
/// a redirect of any of them counts.
inline const reply* redirect_of(const request& batch) {
  const auto first = std::span{batch.replies}.first(batch.follow_up ? batch.commands.size() : 1);
  const auto found = std::ranges::find_if(first, [](const reply& each) {
    return each.type == reply_type::error &&
           (each.text.starts_with("MOVED ") || each.text.starts_with("ASK "));
  });
  return found == first.end() ? nullptr : &*found;
}

/// The client's end of a link that comes back on demand, with the built-in connection's pauses.
class dialer {
 public:
  enum class change : std::uint8_t { none, up, lost, failed };

  explicit dialer(link_context& context) : context_{context} {}
  dialer(const dialer&) = delete;
  dialer& operator=(const dialer&) = delete;
  ~dialer() { close(); }

  [[nodiscard]] bool up() const { return up_; }
  /// Null while it is down.
  [[nodiscard]] const link_ptr& current() const { return link_; }

  void prepare(poll_set& polls, bool wanted) const {
    if (!up_ && (link_ || wanted)) {
      polls.wake_by(due_);
    }
  }

  change advance(clock::time_point now, bool wanted, std::size_t server) {
    if (!link_) {
      if (wanted && now >= due_) {
        connect(server);
        due_ = now + context_.world.plan.client.connect_timeout;
      }
      return change::none;
    }
    const bool ended = link_->reset_seen || link_->server != server;
    if (up_) {
      return ended ? change::lost : change::none;
    }
    if (link_->established && !ended) {
      up_ = true;
      pause_ = shortest_pause;
      return change::up;
    }
    if (!ended && now < due_) {
      return change::none;
    }
    close();
    due_ = now + context_.world.any_time(pause_ / 2, pause_);
    pause_ = std::min<duration>(2 * pause_, longest_pause);
    return change::failed;
  }

  /// Gives the link up without closing it.
  link_ptr detach() {
    up_ = false;
    due_ = {};
    return std::exchange(link_, nullptr);
  }

  void close() {
    if (const link_ptr closed = detach()) {
      closed->wake = nullptr;
    }
  }

  static constexpr duration longest_pause = 250ms;

 private:
  static constexpr duration shortest_pause = 8ms;

  void connect(std::size_t server) {
    link_ = std::make_shared<link>(
        link{.process = context_.process, .server = server, .wake = context_.wake});
    context_.network.send(link_, direction::to_server,
                          [&all = context_.servers](const link_ptr& from) { all.accept(from); });
  }

  link_context& context_;
  link_ptr link_;
  bool up_ = false;
  /// When to connect, or when connecting times out.
  clock::time_point due_{};
  duration pause_ = shortest_pause;
};

/// The requests of one process for one server. It keeps the contract of `polled_connection` in the
/// way of the built-in connection: a request that times out closes a link that has been silent.
class pipeline {
 public:
  explicit pipeline(link_context& context) : context_{context}, dialer_{context} {}
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  ~pipeline() {
    for (const timed_out_link& each : timed_out_) {
      each.link->wake = nullptr;
    }
  }

  void submit(request& batch, bool asking) {
    batch.replies.clear();
    batch.link = 0;
    if (!dialer_.up()) {
      copy_to_timed_out_links(batch);
    }
    queued_.push_back({.batch = &batch,
                       .asking = asking,
                       .total = batch.commands.size(),
                       .leaves_token = batch.leaves_token});
  }

  /// If a token may still be on its way over an old link, this follows it there.
  void copy_to_timed_out_links(const request& batch) {
    if (!batch.removes_late_token) {
      return;
    }
    for (const timed_out_link& each : timed_out_) {
      if (batch.follow_up) {
        context_.network.send(each.link, direction::to_server,
                              [&all = context_.servers, batch](const link_ptr& from) {
                                all.run_unanswered(*from, batch);
                              });
      } else {
        write(each.link, batch.commands, true);
      }
      if (each.link->swallows.at(static_cast<std::size_t>(direction::to_server))) {
        context_.world.incidents.following_release_lost[context_.process] = context_.world.now();
      }
    }
  }

  void prepare(poll_set& polls) {
    silent_since_ = written_.empty() ? polls.now : silent_since_;
    while (dialer_.up() && !between_halves_ && !queued_.empty() &&
           queued_.front().batch->deadline > polls.now) {
      entry& next = written_.emplace_back(queued_.front());
      queued_.pop_front();
      next.batch->link = links_made_;
      next.awaited = next.total;
      between_halves_ = static_cast<bool>(next.batch->follow_up);
      write(dialer_.current(), next.batch->commands, next.asking);
    }
    dialer_.prepare(polls, !queued_.empty());
    for (const auto* entries : {&written_, &queued_}) {
      for (const entry& each : *entries) {
        polls.wake_by(each.batch != nullptr ? each.batch->deadline : clock::time_point::max());
      }
    }
  }

  /// `server` is where it should lead now.
  dialer::change advance(clock::time_point now, std::size_t server, std::vector<request*>& done) {
    std::erase_if(timed_out_, [now](const timed_out_link& each) {
      return each.link->reset_seen || now > each.until;
    });
    if (dialer_.up()) {
      for (reply& each : dialer_.current()->replies) {
        silent_since_ = now;
        accept(each, done);
      }
      dialer_.current()->replies.clear();
    }
    dialer::change change = dialer_.advance(now, !queued_.empty(), server);
    links_made_ += change == dialer::change::up ? 1 : 0;
    if (change == dialer::change::lost || expire_written(now, done)) {
      give_up_link(now, done);
      change = dialer::change::lost;
    }
    std::erase_if(queued_, [&](entry& each) {
      const bool ends = change == dialer::change::failed || each.batch->deadline <= now;
      if (ends) {
        finish(each, reply_type::not_sent, done);
      }
      return ends;
    });
    return change;
  }

 private:
  /// Without a batch it stands for replies that nobody wants any more.
  struct entry {
    request* batch = nullptr;
    bool asking = false;
    std::size_t total = 0;
    bool leaves_token = false;
    std::size_t awaited = 0;
  };

  struct timed_out_link {
    link_ptr link;
    clock::time_point until;
  };

  void write(const link_ptr& over, std::vector<command> commands, bool asking) {
    context_.network.on_request(over, commands);
    context_.network.send(over, direction::to_server,
                          [&all = context_.servers, sent = std::move(commands),
                           asking](const link_ptr& from) mutable {
                            for (command& words : sent) {
                              from->backlog.push_back({std::move(words), asking});
                            }
                            all.serve(from);
                          });
  }

  static void finish(entry& item, reply_type missing, std::vector<request*>& done) {
    if (request* const batch = std::exchange(item.batch, nullptr)) {
      if (batch->replies.size() < item.total) {
        batch->replies.resize(item.total, {.type = missing, .text = "no answer"});
      }
      done.push_back(batch);
    }
  }

  void accept(reply& answer, std::vector<request*>& done) {
    entry& item = written_.front();
    if (item.batch != nullptr) {
      item.batch->replies.push_back(std::move(answer));
    }
    if (--item.awaited == 0 && between_halves_ && written_.size() == 1) {
      between_halves_ = false;
      if (item.batch == nullptr) {
        item.awaited = 1;
        write(dialer_.current(), {{"UNWATCH"}}, false);
      } else if (redirect_of(*item.batch) == nullptr) {
        std::vector<command> more = item.batch->follow_up(item.batch->replies);
        item.awaited = more.size();
        item.total += more.size();
        write(dialer_.current(), std::move(more), item.asking);
      }
    }
    if (item.awaited == 0) {
      finish(item, reply_type::unknown, done);
      written_.pop_front();
    }
  }

  /// Returns whether the link must go.
  bool expire_written(clock::time_point now, std::vector<request*>& done) {
    const auto expired = [now](const entry& each) {
      return each.batch != nullptr && each.batch->deadline <= now;
    };
    const auto finds_silence = [&](const entry& each) {
      const duration usual = context_.world.plan.client.io_timeout;
      return expired(each) &&
             now - silent_since_ >= each.batch->answer_time.value_or(usual) * 3 / 4;
    };
    if (!written_.empty() && (std::ranges::any_of(written_, finds_silence) ||
                              std::ranges::any_of(queued_, finds_silence))) {
      return true;
    }
    for (entry& each : written_) {
      if (expired(each)) {
        finish(each, reply_type::unknown, done);
      }
    }
    return false;
  }

  void give_up_link(clock::time_point now, std::vector<request*>& done) {
    bool token_on_its_way = false;
    for (entry& each : written_) {
      token_on_its_way = token_on_its_way || each.leaves_token;
      finish(each, reply_type::unknown, done);
    }
    written_.clear();
    between_halves_ = false;
    if (token_on_its_way && !dialer_.current()->reset_seen) {
      timed_out_.push_back({dialer_.detach(), now + 60s});
    }
    dialer_.close();
  }

  link_context& context_;
  dialer dialer_;
  std::deque<entry> queued_;
  std::deque<entry> written_;
  std::vector<timed_out_link> timed_out_;
  std::uint64_t links_made_ = 0;
  clock::time_point silent_since_;
  /// The last request written has yet to follow up, and nothing may come in between.
  bool between_halves_ = false;
};

}  // namespace redlatch::sim
