#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/link.hpp>
#include <redlatch/detail/net/routing/replies.hpp>

namespace redlatch::detail::net {

/// A request on its way, with what Cluster has to remember between redirects.
struct job {
  request* batch = nullptr;
  bool asking = false;
  int redirects = 0;
};

/// Gives a request `count` replies, by adding ones that say why there is no answer.
inline void fill_replies(request& batch, std::size_t count, reply_type type, const failure& cause) {
  batch.replies.resize(count, reply{.type = type, .cause = cause.code, .text = cause.text});
}

/// The requests of one link: it writes them in order, matches their replies and times them out.
/// Each ends up in a `done` list exactly once.
class pipeline {
 public:
  pipeline(connection_settings& settings, endpoint server) : link_{settings, std::move(server)} {}
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  ~pipeline() = default;

  [[nodiscard]] server_link& link() noexcept { return link_; }
  [[nodiscard]] const server_link& link() const noexcept { return link_; }
  [[nodiscard]] bool idle() const noexcept { return deadlines_.empty(); }
  [[nodiscard]] bool has_queued() const noexcept { return unwritten_ != entries_.end(); }

  void submit(const job& work) {
    request& batch = *work.batch;
    batch.replies.clear();
    batch.link = 0;
    const auto added = entries_.insert(entries_.end(), {.work = work});
    added->total = batch.commands.size();
    // With no command there is no reply to wait for, so it is due at once.
    added->deadline = deadlines_.emplace_hint(
        deadlines_.end(), batch.commands.empty() ? clock::time_point{} : batch.deadline, added);
    if (!has_queued()) {
      unwritten_ = added;
    }
  }

  void prepare(poll_set& polls, bool may_connect, bool may_write = true) {
    // A request that is written to a connection that has already ended would become `unknown`.
    const bool writing = may_write && can_write(polls.now) &&
                         (unwritten_ != entries_.begin() || !link_.has_unread_input(polls.now));
    while (writing && can_write(polls.now) && link_.io().unsent() < write_ahead) {
      entry& next = *unwritten_++;
      const request& batch = *next.work.batch;
      next.work.batch->link = link_.number();
      exclusive_ = static_cast<bool>(batch.follow_up);
      write(next, batch.commands, exclusive_ ? batch.commands.size() : 1);
    }
    link_.prepare(polls, may_connect && has_queued());
    if (writing && can_write(polls.now) && link_.io().unsent() == 0) {
      polls.wake_by(polls.now);
    }
    if (!idle()) {
      polls.wake_by(deadlines_.begin()->first);
    }
  }

  link_change advance(const poll_set& polls, bool may_connect, std::vector<job>& done) {
    link_change change = link_.advance(polls, may_connect && has_queued());
    for (reply& answer : link_.inbox()) {
      if (const maybe_failure found = accept(answer, done)) {
        change = link_.drop(*found);
        break;
      }
    }
    if (change == link_change::lost) {
      fail_written(done);
    } else if (change == link_change::failed) {
      fail_queued(link_.last_failure(), done);
    }
    while (!idle() && deadlines_.begin()->first <= polls.now) {
      if (expire(deadlines_.begin()->second, polls.now, done)) {
        change = link_change::lost;
      }
    }
    return change;
  }

  /// Closes the link. What was written ends as `unknown`, and the rest stays queued.
  void drop(const failure& cause, std::vector<job>& done) {
    link_.drop(cause);
    fail_written(done);
  }

  void fail_queued(const failure& cause, std::vector<job>& done) {
    while (has_queued()) {
      fill_replies(*unwritten_->work.batch, unwritten_->total, reply_type::not_sent, cause);
      remove(unwritten_, done);
    }
  }

  /// Gives back the requests that it has not written.
  std::vector<job> take_queued() {
    std::vector<job> taken;
    while (has_queued()) {
      remove(unwritten_, taken);
    }
    return taken;
  }

 private:
  /// Requests beyond this many unsent bytes stay queued, where they can still end as `not_sent`.
  static constexpr std::size_t write_ahead = std::size_t{64} << 10U;

  struct entry;
  using position = std::list<entry>::iterator;
  using deadline_index = std::multimap<clock::time_point, position>;

  /// Without a batch it stands for replies that nobody wants any more.
  struct entry {
    job work{};
    deadline_index::iterator deadline{};
    /// Replies that the batch is to have.
    std::size_t total = 0;
    /// Replies still to come. Not 0 once it is written.
    std::size_t awaited = 0;
    /// So many of those, from the first, alternate between `ASKING` and a command.
    std::size_t paired = 0;
    std::uint64_t received_at_write = 0;
    clock::time_point expired_at = clock::time_point::max();
  };

  [[nodiscard]] bool can_write(clock::time_point now) const noexcept {
    return has_queued() && link_.up() && !exclusive_ && unwritten_->deadline->first > now;
  }

  /// `keyed` commands lead. `ASKING` lasts for one command, or for a whole transaction.
  void write(entry& item, std::span<const command> commands, std::size_t keyed) {
    const std::size_t asked = item.work.asking ? keyed : 0;
    for (std::size_t at = 0; at < commands.size(); ++at) {
      if (at < asked) {
        link_.io().write({"ASKING"});
      }
      link_.io().write(commands[at]);
    }
    item.awaited = commands.size() + asked;
    item.paired = 2 * asked;
    item.received_at_write = link_.io().received();
  }

  maybe_failure accept(reply& answer, std::vector<job>& done) {
    if (entries_.begin() == unwritten_) {
      return failure{errc::protocol, "sent a reply to no command"};
    }
    if (is_demotion(answer)) {
      return failure{errc::unavailable, "is no longer a master: " + printable(answer.text)};
    }
    entry& item = entries_.front();
    const bool hidden = item.paired != 0 && item.paired % 2 == 0;
    item.paired -= item.paired != 0 ? 1 : 0;
    if (item.work.batch && !hidden) {
      item.work.batch->replies.push_back(std::move(answer));
    }
    if (--item.awaited == 0 && exclusive_ && std::next(entries_.begin()) == unwritten_) {
      follow_up(item, done);
    }
    if (item.awaited == 0) {
      remove(entries_.begin(), done);
    }
    return std::nullopt;
  }

  void follow_up(entry& item, std::vector<job>& done) {
    exclusive_ = false;
    const request& batch = *item.work.batch;
    bool redirected = false;
    for (const reply& each : batch.replies) {
      redirected = redirected || is_redirect(each);
    }
    std::vector<command> more;
    if (redirected) {
      // A key left watched would abort the next transaction on this link.
      more = {{"UNWATCH"}};
      release(item, done);
    } else {
      more = batch.follow_up(batch.replies);
      item.total += more.size();
    }
    if (link_.up() && !more.empty()) {
      write(item, more, 1);
    } else if (!redirected) {
      fill_replies(*item.work.batch, item.total, reply_type::not_sent, link_.last_failure());
    }
  }

  /// Returns whether it closed the link.
  bool expire(position item, clock::time_point now, std::vector<job>& done) {
    request& batch = *item->work.batch;
    if (item->awaited == 0) {
      fill_replies(batch, item->total, reply_type::not_sent,
                   {errc::unavailable, link_.timeout_reason()});
      remove(item, done);
      return false;
    }
    const failure cause{errc::unavailable, "timed out waiting for a reply"};
    const bool between_halves = exclusive_ && std::next(item) == unwritten_;
    // Replies that trickle in, as behind one WAIT after another, must not keep a backlog growing.
    const bool far_behind = entries_.front().expired_at < now - link_.settings().io_timeout;
    if (between_halves || far_behind || item->received_at_write == link_.io().received()) {
      drop(cause, done);
      return true;
    }
    fill_replies(batch, item->total, reply_type::unknown,
                 {cause.code, link_.server().name() + ": " + cause.text});
    item->expired_at = now;
    release(*item, done);
    return false;
  }

  void fail_written(std::vector<job>& done) {
    exclusive_ = false;
    failure cause = link_.last_failure();
    while (entries_.begin() != unwritten_) {
      if (const entry& item = entries_.front(); item.work.batch) {
        fill_replies(*item.work.batch, item.total, reply_type::unknown, cause);
      }
      remove(entries_.begin(), done);
      // Only the first can have drawn a bad reply. The others are worth another try.
      cause.code = errc::unavailable;
    }
  }

  /// Reports the request, and keeps its place among the replies.
  void release(entry& item, std::vector<job>& done) {
    if (item.work.batch) {
      done.push_back(item.work);
      deadlines_.erase(item.deadline);
      item.work.batch = nullptr;
    }
  }

  void remove(position item, std::vector<job>& done) {
    release(*item, done);
    if (item == unwritten_) {
      ++unwritten_;
    }
    entries_.erase(item);
  }

  server_link link_;
  /// Those that were written, then from `unwritten_` those that wait.
  std::list<entry> entries_;
  position unwritten_ = entries_.end();
  deadline_index deadlines_;
  /// The last one written has yet to follow up, and nothing may come in between.
  bool exclusive_ = false;
};

}  // namespace redlatch::detail::net
