#pragma once

// The constants, enumerators and fields of version 0.1. Designated initializers compile only while
// the fields keep their names, types and order.

#include <initializer_list>
#include <type_traits>

#include <redlatch/redlatch.hpp>

namespace redlatch::test::released {

using namespace std::chrono_literals;

template <class Enum>
constexpr bool numbered_from(int number, std::initializer_list<Enum> values) {
  for (const Enum value : values) {
    if (static_cast<int>(value) != number++) {
      return false;
    }
  }
  return true;
}

static_assert(numbered_from(1, {errc::unavailable, errc::timed_out, errc::authentication,
                                errc::permission, errc::invalid_argument, errc::wrong_type,
                                errc::lease_lost, errc::would_deadlock, errc::unsupported,
                                errc::forked, errc::out_of_memory, errc::protocol, errc::tls,
                                errc::server}));
static_assert(numbered_from(0, {event_type::acquired, event_type::released,
                                event_type::release_unconfirmed, event_type::renewal_failed,
                                event_type::lost, event_type::held_too_long, event_type::misuse,
                                event_type::connected, event_type::disconnected}));
static_assert(numbered_from(0,
                            {lock_kind::none, lock_kind::mutex, lock_kind::read, lock_kind::write,
                             lock_kind::semaphore, lock_kind::redisson, lock_kind::foreign}));
static_assert(numbered_from(0, {reply_type::not_sent, reply_type::unknown, reply_type::nil,
                                reply_type::integer, reply_type::string, reply_type::error,
                                reply_type::array}));
static_assert(numbered_from(0, {notice_type::connected, notice_type::disconnected,
                                notice_type::subscribed, notice_type::ssubscribed,
                                notice_type::unsubscribed, notice_type::message}));
static_assert(numbered_from(0, {release_result::released, release_result::lost,
                                release_result::unconfirmed}));
static_assert(numbered_from(0, {sweep_mode::report, sweep_mode::remove}));
static_assert(to_string(event_type::held_too_long) == "held_too_long");
static_assert(to_string(lock_kind::redisson) == "redisson");

static_assert(max_name_size >= 1024 && max_names >= 1000 && max_permits >= 1'000'000);
static_assert(min_ttl <= 50ms && max_ttl >= 365 * 24h && first_attempt_time == 250ms);
static_assert(histogram::bounds.front() == 100us && histogram::bounds.back() == 300s);
static_assert(clock::is_steady);
static_assert(std::is_same_v<clock::duration, std::chrono::nanoseconds>);
static_assert(std::is_same_v<std::chrono::duration<clock::rep, clock::period>, clock::duration>);
static_assert(std::is_base_of_v<std::system_error, error> && std::is_error_code_enum_v<errc> &&
              std::is_constructible_v<error, errc, std::string>);
static_assert(std::is_same_v<command, std::vector<std::string>>);
static_assert(std::is_base_of_v<counters, statistics> &&
              std::is_base_of_v<counters, group_counters>);
static_assert(std::is_same_v<decltype(statistics{}.groups.at(0).group), std::string> &&
              std::is_same_v<decltype(statistics::dropped_events), std::uint64_t>);

inline client_options all_client_options() {
  return {.key_prefix = "prefix",
          .connect_timeout = 1s,
          .io_timeout = 1s,
          .outage_timeout = 1s,
          .min_replicas = 1,
          .scripting = false,
          .owner = "owner",
          .tls = tls_options{.ca_file = "a",
                             .ca_path = "b",
                             .cert_file = "c",
                             .key_file = "d",
                             .server_name = "e",
                             .verify = false},
          .on_event = [](const event& /*happened*/) {},
          .long_hold = 1s,
          .sentinel_user = "user",
          .sentinel_password = "password",
          .restart_guard = false,
          .longest_ttl = 1min};
}

inline lock_options all_lock_options() {
  return {.ttl = 1s,
          .auto_renew = false,
          .max_hold = 1min,
          .min_hold = 1s,
          .fenced = true,
          .retry = retry_policy{.min_delay = 1ms, .max_delay = 1s},
          .group = "group"};
}

static_assert(requires(std::uint64_t number, const std::string& text, request* batch) {
  event{.type = event_type::lost,
        .name = text,
        .group = text,
        .server = text,
        .detail = text,
        .elapsed = 1ns};
  lock_info{.name = text,
            .kind = lock_kind::none,
            .owners = {lock_owner{.token = text, .owner = text, .time_left = 1ms}},
            .time_left = 1ms,
            .waiters = 1,
            .permits = 1};
  counters{.attempts = number,
           .successes = number,
           .busy = number,
           .timeouts = number,
           .cancelled = number,
           .errors = number,
           .renewals = number,
           .renewal_failures = number,
           .lost_leases = number,
           .unconfirmed_releases = number,
           .long_holds = number,
           .misuses = number,
           .current_holds = number,
           .wait_time = histogram{},
           .hold_time = histogram{}};
  reply{.type = reply_type::nil,
        .cause = errc::tls,
        .integer = -1,
        .text = text,
        .elements = {reply{}}};
  request{.commands = {command{}},
          .deadline = clock::time_point{},
          .slot = 1,
          .follow_up = std::function<std::vector<command>(std::span<const reply>)>{},
          .replies = {reply{}},
          .link = number};
  poll_set{.now = clock::time_point{},
           .wake_at = clock::time_point{},
           .busy = true,
           .descriptors = {pollfd{}}};
  progress{.finished = {batch},
           .notices = {notice{.type = notice_type::message, .subject = text, .text = text}}};
});

}  // namespace redlatch::test::released
