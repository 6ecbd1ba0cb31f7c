#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <redlatch/clock.hpp>
#include <redlatch/connection.hpp>
#include <redlatch/detail/net/job.hpp>
#include <redlatch/detail/net/link.hpp>
#include <redlatch/detail/net/reply_times.hpp>
#include <redlatch/detail/net/routing/replies.hpp>
#include <redlatch/detail/net/shared_wait.hpp>

namespace redlatch::detail::net {

/// The requests of one link: it writes them in order, matches their replies and times them out.
/// Each ends up in a `done` list exactly once.
class pipeline {
 public:
  pipeline(connection_settings& settings, endpoint server, bool check_eviction = false)
      : link_{settings, std::move(server), check_eviction} {}

  /// Goes on with a connection that another pipeline has given up.
  pipeline(connection_settings& settings, endpoint server, timed_out_connection timed_out)
      : link_{settings, std::move(server)}, entries_{entry{.awaited = timed_out.awaited}} {
    link_.adopt(std::move(timed_out.open));
  }

  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  ~pipeline() = default;

  [[nodiscard]] server_link& link() noexcept { return link_; }
  [[nodiscard]] const server_link& link() const noexcept { return link_; }
  [[nodiscard]] bool idle() const noexcept { return deadlines_.empty(); }
  [[nodiscard]] bool has_queued() const noexcept { return unwritten_ != entries_.end(); }
  [[nodiscard]] bool awaits_replies() const noexcept { return unwritten_ != entries_.begin(); }

  /// Whether it has a request for this slot that leaves a token and has no reply yet.
  [[nodiscard]] bool may_leave_token(int slot) const {
    return std::ranges::any_of(entries_, [slot](const entry& each) {
      return each.leaves_token && each.work.batch && each.work.batch->slot == slot;
    });
  }

  void submit(const job& work) {
    request& batch = *work.batch;
    batch.replies.clear();
    batch.link = 0;
    const auto added = entries_.insert(entries_.end(), {.work = work});
    added->total = batch.commands.size();
    added->leaves_token = batch.leaves_token;
    // With no command there is no reply to wait for, so it is due at once.
    added->deadline = deadlines_.emplace_hint(
        deadlines_.end(), batch.commands.empty() ? clock::time_point{} : batch.deadline, added);
    if (!has_queued()) {
      unwritten_ = added;
    }
  }

  void prepare(poll_set& polls, bool may_connect, bool may_write = true) {
    owed_since_ = awaits_replies() ? owed_since_ : polls.now;
    // A request that is written to a connection that has already ended would become `unknown`.
    const bool writing = may_write && can_write(polls.now) &&
                         (awaits_replies() || !link_.has_unread_input(polls.now));
    while (writing && can_write(polls.now) && make_room()) {
      request& batch = *unwritten_->work.batch;
      if (batch.follow_up) {
        write_own_commands(polls.now);
        times_.on_reads_written(polls.now);
      }
      batch.link = link_.number();
      exclusive_ = static_cast<bool>(batch.follow_up);
      write(*unwritten_++, batch.commands);
    }
    write_own_commands(polls.now);
    link_.prepare(polls, may_connect && has_queued());
    if (writing && can_write(polls.now) && link_.io().unsent() == 0) {
      polls.wake_by(polls.now);
    }
    if (!idle()) {
      polls.wake_by(deadlines_.begin()->first);
    }
    polls.busy = polls.busy || (awaits_replies() && entries_.front().is == purpose::login);
  }

  link_change advance(const poll_set& polls, bool may_connect, std::vector<job>& done) {
    link_change change = link_.advance(polls, may_connect && has_queued());
    for (reply& answer : link_.inbox()) {
      if (const maybe_failure found = accept(answer, polls.now, done)) {
        change = link_.drop(*found);
        break;
      }
    }
    if (change == link_change::lost) {
      fail_written(done);
    } else if (change == link_change::failed) {
      fail_queued(link_.last_failure(), done);
    }
    while (const auto late = out_of_time(polls.now)) {
      if (expire(*late, polls.now, done)) {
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

  /// The connection that the last `advance` gave up, if a token may still arrive by it.
  timed_out_connection take_timed_out() noexcept { return std::exchange(timed_out_, {}); }

 private:
  /// Requests beyond this many unsent bytes stay queued, where they can still end as `not_sent`.
  static constexpr std::size_t write_ahead = std::size_t{64} << 10U;

  using entry = pipeline_entry;
  using position = entry::position;
  using purpose = entry::purpose;

  [[nodiscard]] bool can_write(clock::time_point now) const noexcept {
    return has_queued() && link_.up() && !exclusive_ && unwritten_->deadline->first > now;
  }

  // All that the socket takes is written in this turn, since a caller may be woken after it who
  // counts on that.
  bool make_room() {
    if (link_.io().unsent() >= write_ahead) {
      link_.io().flush();
    }
    return link_.io().unsent() < write_ahead;
  }

  void write(entry& item, std::span<const command> commands) {
    const bool strict = link_.settings().strict_proxy;
    item.shares_wait =
        !exclusive_ && !strict && wait_.take_over(commands, item.work.batch->deadline);
    commands = commands.first(commands.size() - (item.shares_wait ? 1 : 0));
    // `ASKING` lasts for one command, or for a whole transaction.
    std::size_t asked = item.work.asking ? commands.size() : 0;
    if (asked != 0 && !exclusive_ && commands.front() == command{"MULTI"}) {
      asked = 1;
    }
    for (std::size_t at = 0; at < commands.size(); ++at) {
      if (at < asked) {
        link_.io().write({"ASKING"});
      }
      if (strict && breaks_strict_proxy(commands[at])) {
        link_.io().write({"PING"});
      } else {
        link_.io().write(commands[at]);
      }
    }
    item.awaited = commands.size() + asked;
    item.paired = 2 * asked;
  }

  void write_own_commands(clock::time_point now) {
    if (auto& login = link_.next_login(); login && !exclusive_) {
      link_.io().write(auth_command(*login));
      login.reset();
      entries_.insert(unwritten_, {.is = purpose::login, .awaited = 1});
    }
    if (wait_.due() && !exclusive_) {
      link_.io().write(wait_.start(now));
      entries_.insert(unwritten_, {.is = purpose::shared_wait, .awaited = 1});
    }
  }

  maybe_failure accept(reply& answer, clock::time_point now, std::vector<job>& done) {
    if (!awaits_replies()) {
      return answer.type == reply_type::error
                 ? failure{errc::unavailable, printable(answer.text)}
                 : failure{errc::protocol, "sent a reply to no command"};
    }
    entry& item = entries_.front();
    if (answer.type == reply_type::error && item.is == purpose::login) {
      link_.on_login_refused(now);
    } else if (answer.type == reply_type::error) {
      if (maybe_failure found = ends_connection(answer, link_)) {
        return found;
      }
    }
    if (item.is == purpose::shared_wait) {
      wait_.on_reply();
      finish_replicating([&](entry& each) { add_reply(*each.work.batch, answer, link_); }, done);
    }
    const bool hidden = item.paired != 0 && item.paired % 2 == 0;
    item.paired -= item.paired != 0 ? 1 : 0;
    if (item.work.batch && !hidden) {
      add_reply(*item.work.batch, std::move(answer), link_);
    }
    if (--item.awaited == 0 && exclusive_ && std::next(entries_.begin()) == unwritten_) {
      times_.on_reads_answered(now);
      follow_up(item, done);
    }
    if (item.awaited == 0) {
      finish_first(done);
    }
    return std::nullopt;
  }

  void finish_first(std::vector<job>& done) {
    request* const batch = entries_.front().work.batch;
    if (batch && entries_.front().shares_wait) {
      if (!is_redirect(batch->replies.front())) {
        replicating_.splice(replicating_.end(), entries_, entries_.begin());
        return;
      }
      // If it waited, a later release that is redirected too would overtake it.
      batch->replies.push_back({.type = reply_type::integer});
    }
    remove(entries_.begin(), done);
  }

  template <class AddReply>
  void finish_replicating(AddReply add, std::vector<job>& done) {
    for (entry& each : replicating_) {
      add(each);
      report_done(each, done);
    }
    replicating_.clear();
  }

  void follow_up(entry& item, std::vector<job>& done) {
    exclusive_ = false;
    if (!item.work.batch) {
      unwatch(item);
      return;
    }
    request& batch = *item.work.batch;
    const bool incomplete = std::ranges::any_of(
        batch.replies, [](const reply& each) { return !each.answered() || is_redirect(each); });
    if (incomplete) {
      report_done(item, done);
      unwatch(item);
      return;
    }
    const std::vector<command> more = batch.follow_up(batch.replies);
    item.total += more.size();
    if (link_.up() && !more.empty()) {
      write(item, more);
    } else {
      fill_replies(batch, item.total, reply_type::not_sent, link_.last_failure());
    }
  }

  // A key left watched would abort the next transaction on this link.
  void unwatch(entry& item) {
    if (link_.up()) {
      link_.io().write({"UNWATCH"});
      item.awaited = 1;
    }
  }

  /// A request whose deadline has passed, or else the next to be written if it cannot finish.
  [[nodiscard]] std::optional<position> out_of_time(clock::time_point now) const {
    if (!idle() && deadlines_.begin()->first <= now) {
      return deadlines_.begin()->second;
    }
    const bool hopeless = can_write(now) && times_.cannot_finish(*unwritten_->work.batch, now);
    return hopeless ? std::optional{unwritten_} : std::nullopt;
  }

  // Replies that trickle in must not keep a backlog growing, nor a full socket keep requests back.
  [[nodiscard]] bool is_far_behind(clock::time_point now) {
    const auto oldest =
        std::ranges::find(entries_.begin(), unwritten_, purpose::request, &entry::is);
    return oldest != unwritten_ && oldest->expired_at < now - link_.settings().io_timeout;
  }

  /// Returns whether it closed the link.
  bool expire(position item, clock::time_point now, std::vector<job>& done) {
    request& batch = *item->work.batch;
    const failure cause{errc::unavailable, "timed out waiting for a reply"};
    const clock::duration silence = now - std::max(owed_since_, link_.heard_at());
    if ((awaits_replies() && silence >= times_.longest_silence(batch)) || is_far_behind(now)) {
      keep_if_token_may_arrive();
      drop(cause, done);
      return true;
    }
    if (item->awaited == 0 && !item->shares_wait) {
      fill_replies(batch, item->total, reply_type::not_sent, {cause.code, link_.timeout_reason()});
      remove(item, done);
      return false;
    }
    fill_replies(batch, item->total, reply_type::unknown,
                 {cause.code, link_.server().name() + ": " + cause.text});
    item->expired_at = now;
    report_done(*item, done);
    if (item->awaited == 0) {
      replicating_.erase(item);
    }
    return false;
  }

  void keep_if_token_may_arrive() {
    if (std::any_of(entries_.begin(), unwritten_, std::mem_fn(&entry::leaves_token))) {
      timed_out_ = {link_.take_stream()};
      std::for_each(entries_.begin(), unwritten_,
                    [this](const entry& each) { timed_out_.awaited += each.awaited; });
    }
  }

  void fail_written(std::vector<job>& done) {
    exclusive_ = false;
    wait_ = {};
    entries_.splice(entries_.begin(), replicating_);
    failure cause = link_.last_failure();
    while (awaits_replies()) {
      if (const entry& item = entries_.front(); item.work.batch) {
        fill_replies(*item.work.batch, item.total, reply_type::unknown, cause);
      }
      remove(entries_.begin(), done);
      // Only the first can have caused the bad reply. The others may be tried again.
      cause.code = errc::unavailable;
    }
  }

  /// Reports the request, and keeps its place among the replies.
  void report_done(entry& item, std::vector<job>& done) {
    if (item.work.batch) {
      if (item.work.batch->server) {
        item.work.batch->server = link_.server().name();
      }
      done.push_back(item.work);
      deadlines_.erase(item.deadline);
      item.work.batch = nullptr;
    }
  }

  void remove(position item, std::vector<job>& done) {
    report_done(*item, done);
    if (item == unwritten_) {
      ++unwritten_;
    }
    entries_.erase(item);
  }

  server_link link_;
  /// Those that were written, then from `unwritten_` those that wait.
  entry::list entries_;
  position unwritten_ = entries_.end();
  /// Those that have every reply but that to the shared `WAIT`.
  entry::list replicating_;
  entry::deadline_index deadlines_;
  shared_wait wait_;
  timed_out_connection timed_out_;
  reply_times times_{link_.settings().io_timeout};
  /// Since when the server has owed a reply without a pause.
  clock::time_point owed_since_;
  /// The last one written has yet to follow up, and nothing may come in between.
  bool exclusive_ = false;
};

}  // namespace redlatch::detail::net
