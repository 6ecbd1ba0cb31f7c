#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/api/stripe.hpp>
#include <redlatch/mutex.hpp>

namespace redlatch {

/// A stripe, and the hold of it.
struct stripe_lease {
  std::size_t index = 0;
  redlatch::lease lease;
};

/// A large resource split into segments, each a `mutex` named `<name>#stripe:<index>`. Every
/// process must use the same number of stripes, or they send a key to different ones.
template <class Connection>
class basic_striped_mutex {
 public:
  /// Throws `errc::invalid_argument` for a bad name or option, or unless `stripes` is from 1 to
  /// `max_permits`.
  basic_striped_mutex(const basic_client<Connection>& owner, std::string_view name,
                      std::int64_t stripes, const lock_options& options = {})
      : client_{owner} {
    if (name.empty() || stripes < 1 || stripes > max_permits) {
      throw error{errc::invalid_argument, "redlatch: a striped_mutex needs a name and from 1 to " +
                                              std::to_string(max_permits) + " stripes, not " +
                                              std::to_string(stripes)};
    }
    stripes_->reserve(static_cast<std::size_t>(stripes));
    for (std::size_t index = 0; std::cmp_less(index, stripes); ++index) {
      stripes_->emplace_back(owner, detail::stripe_name(name, index), options);
    }
  }

  /// The number of stripes.
  [[nodiscard]] std::size_t size() const noexcept { return stripes_ ? stripes_->size() : 0; }

  /// The index of a key's stripe. It is the same in every process and release.
  [[nodiscard]] std::size_t index_of(std::string_view key) const noexcept {
    return detail::stripe_index(key, size());
  }

  /// A key's stripe.
  [[nodiscard]] basic_mutex<Connection>& for_key(std::string_view key) noexcept {
    return (*stripes_)[index_of(key)];
  }

  /// The stripe of a number's decimal text.
  [[nodiscard]] basic_mutex<Connection>& for_key(std::integral auto key) {
    return for_key(std::to_string(key));
  }

  /// The stripe at `index`. Throws `errc::invalid_argument` if there is none.
  [[nodiscard]] basic_mutex<Connection>& stripe(std::size_t index) {
    if (index >= size()) {
      throw error{errc::invalid_argument, "redlatch: there is no stripe " + std::to_string(index) +
                                              " among " + std::to_string(size())};
    }
    return (*stripes_)[index];
  }

  /// Tries each stripe once, and is empty if all are busy. Callers start at different stripes.
  [[nodiscard]] std::optional<stripe_lease> try_acquire_any() {
    const std::size_t start = first_to_try();
    for (std::size_t step = 0; step < size(); ++step) {
      const std::size_t index = (start + step) % size();
      if (auto taken = (*stripes_)[index].try_acquire()) {
        return stripe_lease{index, std::move(*taken)};
      }
    }
    return std::nullopt;
  }

  operation<std::optional<stripe_lease>> async_try_acquire_any() {
    return try_each(stripes_, first_to_try());
  }

  basic_striped_mutex(basic_striped_mutex&&) noexcept = default;
  basic_striped_mutex& operator=(basic_striped_mutex&&) noexcept = default;
  basic_striped_mutex(const basic_striped_mutex&) = delete;
  basic_striped_mutex& operator=(const basic_striped_mutex&) = delete;
  ~basic_striped_mutex() = default;

 private:
  using stripe_list = std::vector<basic_mutex<Connection>>;

  [[nodiscard]] std::size_t first_to_try() const {
    return static_cast<std::size_t>(detail::access::client_of(client_)->random() % max_permits);
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine must own its arguments
  static operation<std::optional<stripe_lease>> try_each(std::shared_ptr<stripe_list> stripes,
                                                         std::size_t start) {
    const std::stop_token cancelled = co_await this_stop_token;
    for (std::size_t step = 0; stripes && step < stripes->size() && !cancelled.stop_requested();
         ++step) {
      const std::size_t index = (start + step) % stripes->size();
      std::optional<lease> taken = co_await (*stripes)[index].async_try_acquire();
      if (taken) {
        co_return stripe_lease{index, std::move(*taken)};
      }
    }
    co_return std::nullopt;
  }

  basic_client<Connection> client_;
  // Shared with the operations, which may outlive this.
  std::shared_ptr<stripe_list> stripes_ = std::make_shared<stripe_list>();
};

/// `basic_striped_mutex` over hiredis.
using striped_mutex = basic_striped_mutex<hiredis_connection>;

}  // namespace redlatch
