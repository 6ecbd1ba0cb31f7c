#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/store/guarded_call.hpp>
#include <redlatch/detail/util/redis_error.hpp>

// Guarded commands without scripts. A transaction cannot store its own replies, so its receipt only
// says that it ran. Each class gives the two halves of a request, and reads the replies to both.

namespace redlatch::detail {

/// The number in a reply to `GET` of a receipt, or 0.
inline std::uint64_t receipt_number(const reply& value) {
  std::string_view text = value.text;
  return static_cast<std::uint64_t>(parse_integer(take_until(text, ' ')).value_or(0));
}

inline command write_receipt(const std::string& key, std::uint64_t number, std::string_view state,
                             std::chrono::milliseconds ttl) {
  return {"SET", key, std::to_string(number).append(" ").append(state), "PX",
          std::to_string(ttl.count())};
}

inline const reply* first_error_of(std::span<const reply> replies) {
  const auto found = std::ranges::find(replies, reply_type::error, &reply::type);
  return found == replies.end() ? nullptr : &*found;
}

/// Runs a batch if the lock's key holds the token, and neither it nor the receipt changes.
class guarded_transaction {
 public:
  guarded_transaction(std::shared_ptr<const guarded_batch> batch, const guarded_call& call,
                      const holder& who, std::string token, bool cluster)
      : batch_{std::move(batch)},
        call_{call},
        key_{who.spec->key},
        token_{std::move(token)},
        receipt_{receipt_key(who)},
        absent_{absent_key(who)},
        cluster_{cluster} {}

  /// If the server refused `MULTI` in the second half, the commands behind it would run with no
  /// guard. So an empty transaction comes first.
  [[nodiscard]] std::vector<command> reads() const {
    return {
        {"MULTI"}, {"EXEC"}, {"WATCH", key_, receipt_, absent_}, {"GET", receipt_}, {"GET", key_}};
  }

  [[nodiscard]] std::vector<command> writes(std::span<const reply> read) const {
    if (!may_run(read)) {
      // The write fails on a demoted master, which would otherwise be believed.
      return {{"UNWATCH"}, cluster_ ? command{"UNWATCH"} : command{"DEL", absent_}};
    }
    // Reads write a receipt too, for the same reason, and so that `WAIT` has something to wait for.
    std::vector<command> commands{
        {"MULTI"},
        write_receipt(receipt_, call_.number, receipt_state::no_replies,
                      call_.receipt_ttl.count() > 0 ? call_.receipt_ttl : std::chrono::seconds{1})};
    commands.insert(commands.end(), batch_->commands.begin(), batch_->commands.end());
    if (call_.release_after) {
      const auto keep = call_.release_after->count();
      commands.push_back(keep > 0 ? command{"PEXPIRE", key_, std::to_string(keep)}
                                  : command{"DEL", key_});
    }
    commands.push_back({"EXEC"});
    return commands;
  }

  /// Empty if a watched key changed.
  [[nodiscard]] std::optional<reply> answer(std::span<const reply> replies) const {
    const auto written = replies.subspan(read_count);
    if (!may_run(replies)) {
      // To a holder, a key of another type is just not its own.
      const reply* error = first_error_of(replies.first(read_count));
      error =
          error && !has_code(error->text, "WRONGTYPE") ? error : first_error_of(written.first(2));
      return error ? *error : reply{.type = reply_type::array};
    }
    const std::size_t count = batch_->commands.size();
    const std::size_t exec_at = count + (call_.release_after ? 3 : 2);
    const reply& executed = written[exec_at];
    if (executed.type == reply_type::nil) {
      return std::nullopt;
    }
    if (executed.elements.size() <= count) {
      const reply* error = first_error_of(written.first(exec_at + 1));
      return error ? *error : decode_receipt(receipt_state::no_replies);
    }
    const auto first = executed.elements.begin() + 1;
    return reply{.type = reply_type::string,
                 .text = std::string{receipt_state::ran},
                 .elements = {first, first + static_cast<std::ptrdiff_t>(count)}};
  }

 private:
  static constexpr std::size_t read_count = 5;

  [[nodiscard]] bool may_run(std::span<const reply> read) const {
    return first_error_of(read.first(read_count)) == nullptr &&
           receipt_number(read[3]) < call_.number && read[4].text == token_;
  }

  std::shared_ptr<const guarded_batch> batch_;
  guarded_call call_;
  std::string key_;
  std::string token_;
  std::string receipt_;
  std::string absent_;
  bool cluster_;
};

/// Reads what became of one sending, and cancels it if it has not run.
class receipt_transaction {
 public:
  receipt_transaction(const holder& who, std::uint64_t number)
      : receipt_{receipt_key(who)}, number_{number} {}

  [[nodiscard]] std::vector<command> reads() const {
    return {{"WATCH", receipt_}, {"GET", receipt_}};
  }

  [[nodiscard]] std::vector<command> writes(std::span<const reply> read) const {
    if (!must_cancel(read)) {
      return {{"UNWATCH"}};
    }
    return {{"MULTI"},
            write_receipt(receipt_, number_, receipt_state::cancelled, late_request_time),
            {"EXEC"}};
  }

  [[nodiscard]] std::optional<reply> answer(std::span<const reply> replies) const {
    const bool cancels = must_cancel(replies);
    if (const reply* error = first_error_of(replies.first(cancels ? 5 : 2))) {
      return *error;
    }
    if (cancels && replies[4].type != reply_type::array) {
      return std::nullopt;
    }
    return decode_receipt(cancels ? receipt_state::cancelled : receipt_state::no_replies);
  }

 private:
  // A receipt that says so already is written again, for `WAIT`.
  [[nodiscard]] bool must_cancel(std::span<const reply> read) const {
    const std::uint64_t found = receipt_number(read[1]);
    return first_error_of(read.first(2)) == nullptr &&
           (found < number_ ||
            (found == number_ && read[1].text.ends_with(receipt_state::cancelled)));
  }

  std::string receipt_;
  std::uint64_t number_;
};

}  // namespace redlatch::detail
