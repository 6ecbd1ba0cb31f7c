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
#include <redlatch/detail/store/transaction_rules.hpp>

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
        absent_{absent_key(who.spec->key)},
        cluster_{cluster} {}

  [[nodiscard]] std::vector<command> reads() const {
    return after_empty_transaction(
        {{"WATCH", key_, receipt_, absent_}, {"GET", receipt_}, {"GET", key_}});
  }

  [[nodiscard]] std::vector<command> writes(std::span<const reply> read) const {
    if (!may_run(read)) {
      return refusal_commands(key_, cluster_);
    }
    // Reads write a receipt too: a demoted master refuses that, and `WAIT` waits only after a
    // write.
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

  /// Empty if it should run again, as when a watched key changed.
  [[nodiscard]] std::optional<reply> answer(std::span<const reply> replies) const {
    const auto written = replies.subspan(read_count);
    if (ended_open_transaction(replies)) {
      return std::nullopt;
    }
    if (!may_run(replies)) {
      // To a holder, a key of another type is just not its own.
      const reply* error = first_error_from_start(replies.first(read_count));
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
    if (executed.elements.size() != exec_at - 1) {
      return failure_of(written.first(exec_at + 1));
    }
    const auto first = executed.elements.begin() + 1;
    return reply{.type = reply_type::string,
                 .text = std::string{receipt_state::ran},
                 .elements = {first, first + static_cast<std::ptrdiff_t>(count)}};
  }

 private:
  // Places in `reads()`.
  static constexpr std::size_t receipt_at = empty_transaction_size + 1;
  static constexpr std::size_t token_at = receipt_at + 1;
  static constexpr std::size_t read_count = token_at + 1;

  // After an error the commands may be sent again, so it must be certain that none has run.
  [[nodiscard]] reply failure_of(std::span<const reply> written) const {
    const reply* error = first_error_of(written);
    if (error == nullptr) {
      return decode_receipt(receipt_state::no_replies);
    }
    const auto refused = [](const reply& each) { return each.type == reply_type::error; };
    const bool discarded = !refused(written.front()) && discards_transaction(written.back().text);
    if (discarded || std::ranges::all_of(written.subspan(2, batch_->commands.size()), refused)) {
      return *error;
    }
    return {.type = reply_type::string,
            .text = std::string{receipt_state::partly_refused},
            .elements = {*error}};
  }

  [[nodiscard]] bool may_run(std::span<const reply> read) const {
    return first_error_from_start(read.first(read_count)) == nullptr &&
           receipt_number(read[receipt_at]) < call_.number && read[token_at].text == token_;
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
    return after_empty_transaction({{"WATCH", receipt_}, {"GET", receipt_}});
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
    if (ended_open_transaction(replies)) {
      return std::nullopt;
    }
    const bool cancels = must_cancel(replies);
    if (const reply* error =
            first_error_from_start(replies.first(read_count + (cancels ? 3 : 0)))) {
      return *error;
    }
    if (cancels && replies[read_count + 2].type != reply_type::array) {
      return std::nullopt;
    }
    return decode_receipt(cancels ? receipt_state::cancelled : receipt_state::no_replies);
  }

 private:
  static constexpr std::size_t read_count = empty_transaction_size + 2;

  // A receipt that says so already is written again, for `WAIT`.
  [[nodiscard]] bool must_cancel(std::span<const reply> read) const {
    const reply& receipt = read[read_count - 1];
    const std::uint64_t found = receipt_number(receipt);
    return first_error_from_start(read.first(read_count)) == nullptr &&
           (found < number_ ||
            (found == number_ && receipt.text.ends_with(receipt_state::cancelled)));
  }

  std::string receipt_;
  std::uint64_t number_;
};

}  // namespace redlatch::detail
