#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/store/keys.hpp>
#include <redlatch/detail/store/transaction_rules.hpp>

namespace redlatch::detail {

/// Compare-and-write on string keys without scripts: watch the keys, read them, and write those
/// that hold their token, unless any has changed since. It never changes, because all nodes share
/// it, each at its own step and perhaps on its own thread.
class transaction {
 public:
  enum class action : std::uint8_t {
    acquire,  ///< Sets a key that is absent, and prolongs one that holds the token.
    renew,    ///< Prolongs it to `ms`, and never shortens it.
    release,  ///< Deletes it, or leaves it for `ms` if that is not 0.
  };

  struct item {
    std::string key;
    std::string token;
    std::chrono::milliseconds ms;
  };

  transaction(action what, std::vector<item> items, bool cluster)
      : action_{what}, items_{std::move(items)}, cluster_{cluster} {}

  /// The same renewal, for a server that is full and so refuses every transaction.
  [[nodiscard]] transaction for_full_server() const {
    transaction other = *this;
    other.server_full_ = true;
    return other;
  }

  /// The first half: `WATCH`, then `GET` and `PTTL` of each key.
  [[nodiscard]] std::vector<command> reads() const {
    std::vector<command> commands = after_empty_transaction({{"WATCH"}});
    for (const item& each : items_) {
      commands[watch_at].push_back(each.key);
      commands.push_back({"GET", each.key});
      commands.push_back({"PTTL", each.key});
    }
    return commands;
  }

  /// The second half, given the replies to the first.
  [[nodiscard]] std::vector<command> writes(std::span<const reply> read) const {
    std::vector<command> commands{{server_full_ ? "UNWATCH" : "MULTI"}};
    for (std::size_t index = 0; index < items_.size(); ++index) {
      if (!matches(read, index)) {
        continue;
      }
      commands.push_back(write_for(items_[index], read[get_at(index)], read[get_at(index) + 1]));
      // `GT` never shortens, so the worst that this can do is to lengthen the hold of a rival who
      // came in between. The `GET` then shows that.
      if (server_full_) {
        commands.back() = {"PEXPIRE", items_[index].key, commands.back().back(), "GT"};
        commands.push_back({"GET", items_[index].key});
      }
    }
    if (commands.size() == 1) {
      return refusal_commands(items_.front().key, cluster_);
    }
    if (!server_full_) {
      commands.push_back({"EXEC"});
    }
    return commands;
  }

  /// What all the replies say, in the form of a script's answer. Empty if it should run again.
  [[nodiscard]] std::optional<reply> answer(std::span<const reply> replies) const {
    if (ended_open_transaction(replies)) {
      return std::nullopt;
    }
    if (const reply* error = first_error_from_start(replies.first(watch_at))) {
      return *error;
    }
    const auto written = replies.subspan(get_at(items_.size()));
    reply refused{.type = reply_type::array};
    for (std::size_t index = 0; index < items_.size(); ++index) {
      if (!matches(replies, index)) {
        refused.elements.push_back(
            {.type = reply_type::integer, .integer = static_cast<std::int64_t>(index)});
      }
    }
    const std::size_t count = items_.size() - refused.elements.size();
    if (count > 0 && !server_full_ && written.front().type == reply_type::string) {
      const reply& executed = written[1 + count];
      if (executed.type == reply_type::error && !discards_transaction(executed.text)) {
        return left_in_transaction(executed);
      }
    }
    // The second reply is `QUEUED` only if `MULTI` began a transaction.
    const bool in_multi = count > 0 && written[1].type == reply_type::string;
    const auto sent = std::max<std::size_t>(server_full_ ? 2 * count : count, 1);
    if (const reply* error =
            first_error(replies.first(get_at(items_.size()) + 1 + sent).subspan(watch_at))) {
      return explained(*error);
    }
    if (in_multi) {
      const reply& executed = written[1 + count];
      if (executed.type == reply_type::error) {
        return executed;
      }
      if (executed.type != reply_type::array) {
        return count == items_.size() ? std::nullopt : std::optional{stopped_by(refused)};
      }
      // On older servers, a watched key that expires does not always stop the transaction.
      if (std::ranges::any_of(executed.elements, wrote_nothing)) {
        return std::nullopt;
      }
    } else if (!all_read_back(replies, written)) {
      return std::nullopt;
    }
    return refused.elements.empty() ? reply{.type = reply_type::integer} : refused;
  }

 private:
  static constexpr std::size_t watch_at = empty_transaction_size;

  static constexpr std::size_t get_at(std::size_t item) { return watch_at + 1 + (2 * item); }

  // Rivals can change a key that is not ours again and again, so a repeat may never succeed. This
  // error is a no for such keys, and has the others sent without them.
  static reply stopped_by(const reply& refused) {
    return {.type = reply_type::error,
            .text = "ERR another key of the same transaction changed",
            .elements = refused.elements};
  }

  static bool wrote_nothing(const reply& write) {
    return write.type == reply_type::nil ||
           (write.type == reply_type::integer && write.integer == 0);
  }

  [[nodiscard]] bool matches(std::span<const reply> read, std::size_t index) const {
    const reply& value = read[get_at(index)];
    if (first_error_from_start(read.first(watch_at + 1)) != nullptr ||
        read[get_at(index) + 1].type != reply_type::integer) {
      return false;
    }
    return value.type == reply_type::nil
               ? action_ == action::acquire
               : value.type == reply_type::string && value.text == items_[index].token;
  }

  [[nodiscard]] command write_for(const item& each, const reply& value, const reply& ttl) const {
    const std::string ms = std::to_string(each.ms.count());
    if (action_ == action::release) {
      return each.ms.count() > 0 ? command{"PEXPIRE", each.key, ms} : command{"DEL", each.key};
    }
    if (value.type == reply_type::nil) {
      return {"SET", each.key, each.token, "NX", "PX", ms};
    }
    // Even a look writes if it can, so that a demoted master refuses it and `WAIT` waits for the
    // replicas. A full server gets `GT`, which writes only a time that is longer than the key has.
    const std::int64_t least = ttl.integer + (server_full_ ? 1 : 0);
    const auto longer = std::max<std::int64_t>(least, each.ms.count());
    return longer > 0 ? command{"PEXPIRE", each.key, std::to_string(longer)}
                      : command{"PTTL", each.key};
  }

  // To a holder, a key of another type is just not its own.
  [[nodiscard]] const reply* first_error(std::span<const reply> replies) const {
    const auto found = std::ranges::find_if(replies, [this](const reply& each) {
      return each.type == reply_type::error &&
             (action_ == action::acquire || !has_code(each.text, "WRONGTYPE"));
    });
    return found == replies.end() ? nullptr : &*found;
  }

  [[nodiscard]] reply explained(const reply& error) const {
    if (server_full_ && has_code(error.text, "ERR")) {
      return reply{
          .type = reply_type::error,
          .text = "OOM the server is full, and before Redis 7 only a script can renew then"};
    }
    return error;
  }

  // For the writes of a full server: whether each wrote, and its key still held the token
  // afterwards.
  [[nodiscard]] bool all_read_back(std::span<const reply> read,
                                   std::span<const reply> written) const {
    std::size_t next = 0;
    for (std::size_t index = 0; index < items_.size(); ++index) {
      if (!matches(read, index)) {
        continue;
      }
      next += 2;
      if (wrote_nothing(written[next - 1]) || written[next].text != items_[index].token) {
        return false;
      }
    }
    return true;
  }

  action action_;
  std::vector<item> items_;
  bool cluster_;
  bool server_full_ = false;
};

}  // namespace redlatch::detail
