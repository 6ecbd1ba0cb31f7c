#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/os/file.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/options.hpp>

// Gets one login, from `password_file` or from the user's `credentials` function.

namespace redlatch::detail::net {

/// The longest user name or password. Redis refuses a longer word before the login.
inline constexpr std::size_t max_login_size = 16384;

inline maybe_failure check_login_size(std::string_view user, std::string_view password) {
  if (std::max(user.size(), password.size()) <= max_login_size) {
    return std::nullopt;
  }
  return failure{errc::invalid_argument, "a user name or password is longer than the limit of " +
                                             std::to_string(max_login_size) + " bytes"};
}

/// A login, or why there is none.
struct fetched_login {
  credentials login{};
  maybe_failure error{};
  /// When the fetch ended. Its result may be collected much later, when part of its life is over.
  clock::time_point ended_at = never;
};

/// Gets the login for a server's address. It may block, and never throws. The token fires if the
/// client ends meanwhile.
using login_fetcher = std::function<fetched_login(const std::string&, const std::stop_token&)>;

inline login_fetcher file_fetcher(std::string user, std::string path) {
  return [user = std::move(user), path = std::move(path), directory = working_directory{}](
             const std::string& /*server*/, const std::stop_token& /*stop*/) {
    fetched_login result{.login = {.user = user}};
    std::string& password = result.login.password;
    // The message leaves the path out, in case the password itself was put there.
    if (const int number = read_file(directory.resolve(path), max_login_size + 2, password);
        number != 0) {
      result.error = {errc::authentication,
                      "cannot read password_file: " + std::generic_category().message(number)};
      return result;
    }
    if (password.ends_with('\n')) {
      password.resize(password.size() - (password.ends_with("\r\n") ? 2 : 1));
    }
    result.error = password.empty() ? failure{errc::authentication, "password_file is empty"}
                                    : check_login_size(result.login.user, result.login.password);
    return result;
  };
}

using credentials_function = std::function<credentials(std::string_view)>;

/// Calls the user's function for one server at a time, so that it needs no mutex of its own.
class credentials_provider {
 public:
  explicit credentials_provider(credentials_function function) : function_{std::move(function)} {}

  /// Once the client is ending, no call starts and none waits for its turn. The function itself may
  /// be what ends the client, which then waits for the other fetches.
  fetched_login fetch(const std::string& server, const std::stop_token& stop) {
    const std::stop_callback on_stop{stop, [this] { set(ended_, true); }};
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !busy_ || ended_; });
    if (ended_) {
      return {.error = failure{errc::closed, "the client has ended"}};
    }
    busy_ = true;
    lock.unlock();
    fetched_login result = call(server);
    set(busy_, false);
    return result;
  }

 private:
  void set(bool& flag, bool value) {
    const std::scoped_lock guard{mutex_};
    flag = value;
    changed_.notify_all();
  }

  [[nodiscard]] fetched_login call(const std::string& server) const {
    fetched_login result;
    const std::string failed = "the credentials function failed";
    try {
      result.login = function_(server);
      result.error = check_login_size(result.login.user, result.login.password);
    } catch (const std::exception& thrown) {
      result.error = {errc::unavailable, failed + ": " + printable(thrown.what())};
    } catch (...) {
      result.error = {errc::unavailable, failed};
    }
    return result;
  }

  credentials_function function_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool busy_ = false;
  bool ended_ = false;
};

/// Copies of the result share one `credentials_provider`. It is empty if `function` is.
inline login_fetcher function_fetcher(credentials_function function) {
  if (!function) {
    return nullptr;
  }
  return [provider = std::make_shared<credentials_provider>(std::move(function))](
             const std::string& server, const std::stop_token& stop) {
    return provider->fetch(server, stop);
  };
}

}  // namespace redlatch::detail::net
