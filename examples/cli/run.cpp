#include "run.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <thread>

#include "holds.hpp"
#include "job.hpp"
#include "output.hpp"

namespace cli {
namespace {

struct wait_result {
  holds taken;
  int signal = 0;  // The one that ended the wait.
};

// Dying of a signal would leave our place in the queue for the other waiters to time out.
wait_result wait_for_lock(const redlatch::client& client, const arguments& given,
                          const signal_queue& signals) {
  std::packaged_task<holds(const std::stop_token&)> task{
      [&](const std::stop_token& stop) { return take_holds(client, given, stop); }};
  auto taken = task.get_future();
  const std::jthread waiter{[&](const std::stop_token& stop) {
    task(stop);
    signal_queue::wake();
  }};
  while (taken.wait_for(std::chrono::seconds{0}) != std::future_status::ready) {
    const int number = signals.next();
    if (number == SIGTSTP) {
      signal_queue::suspend(false);
    } else if (number != 0 && number != SIGCHLD && number != SIGWINCH &&
               !asks_for_terminal(number)) {
      return {{}, number};
    }
  }
  return {taken.get()};
}

std::vector<std::string> environment_for(const std::string& name, const redlatch::lease& lease,
                                         const std::optional<redlatch::claim>& claim) {
  std::vector<std::string> entries{"REDLATCH_NAME=" + escaped(name),
                                   "REDLATCH_TOKEN=" + lease.token()};
  if (claim) {
    entries.push_back("REDLATCH_ATTEMPT=" + std::to_string(claim->attempt()));
  }
  try {
    entries.push_back("REDLATCH_FENCE=" + std::to_string(lease.fence()));
  } catch (const redlatch::error& problem) {
    if (problem.code() != redlatch::errc::unsupported) {
      throw;
    }
  }
  for (char** each = environ; *each != nullptr; ++each) {
    // Those of an enclosing `redlatch run` are about another lock.
    const std::string_view entry{*each};
    if (!entry.starts_with("REDLATCH_NAME=") && !entry.starts_with("REDLATCH_TOKEN=") &&
        !entry.starts_with("REDLATCH_FENCE=") && !entry.starts_with("REDLATCH_ATTEMPT=")) {
      entries.emplace_back(entry);
    }
  }
  return entries;
}

/// The command's status, or nothing if it had to be ended.
std::optional<int> supervise(const arguments& given, const redlatch::lease& lease,
                             const std::optional<redlatch::claim>& claim,
                             const signal_queue& signals) {
  auto environment = environment_for(given.name, lease, claim);
  const redlatch::lease& claimed = claim ? claim->lease() : lease;
  const std::stop_callback on_loss{lease.stop_token(), signal_queue::wake};
  const std::stop_callback on_claim_loss{claimed.stop_token(), signal_queue::wake};
  if (!lease.valid() || !claimed.valid()) {
    return std::nullopt;
  }
  job command{given.command, std::move(environment), signals};
  for (;;) {
    command.update();
    if (!lease.valid() || !claimed.valid()) {
      command.end(given.grace);
      return std::nullopt;
    }
    if (const auto status = command.status()) {
      return status;
    }
    command.resume();
    const int number = signals.next(command.update_interval());
    if (number != 0 && number != SIGCHLD) {
      command.on_signal(number);
    }
  }
}

bool server_says_lost(const redlatch::lease& lease) {
  try {
    return !lease.verify();
  } catch (const redlatch::error&) {
    return false;
  }
}

/// False if the lock or the claim had been lost.
bool record_success(const arguments& given, const redlatch::lease& lease, redlatch::claim& claim) {
  // Both stood when the command ended, so it is no loss if one runs out while the server is silent.
  const auto end = redlatch::clock::now() + std::min(lease.remaining(), claim.lease().remaining());
  if (server_says_lost(lease) && redlatch::clock::now() < end) {
    return false;
  }
  try {
    claim.finish({});
  } catch (const redlatch::error& problem) {
    if (problem.code() == redlatch::errc::lease_lost && redlatch::clock::now() < end) {
      return false;
    }
    std::cerr << show_error(
        "unconfirmed",
        std::string{"the command succeeded, but the next caller may run it again: "} +
            problem.what(),
        given.json);
  }
  return true;
}

}  // namespace

int run(const redlatch::client& client, const arguments& given, const signal_queue& signals) {
  const std::string lock = "the lock '" + escaped(given.name) + "'";
  auto [taken, signal] = wait_for_lock(client, given, signals);
  if (signal != 0) {
    return 128 + signal;
  }
  auto& [claim, lease] = taken;
  if (claim && claim->done()) {
    return 0;
  }
  if (!lease) {
    if (given.busy_status == 0) {
      return 0;  // Silently, or cron would mail the message.
    }
    throw failure{{busy.name, given.busy_status}, lock + " is busy"};
  }

  const auto status = supervise(given, *lease, claim, signals);
  if (!status) {
    throw failure{lost, lock + " was lost, so the command was ended"};
  }
  const bool records = claim && *status == 0;
  const bool recorded = records && record_success(given, *lease, *claim);
  const auto released = lease->release();
  if (records ? !recorded : released == redlatch::release_result::lost) {
    throw failure{lost, lock + " was lost before the command finished with status " +
                            std::to_string(*status)};
  }
  if (released == redlatch::release_result::unconfirmed) {
    std::cerr << show_error("unconfirmed", lock + " may stay taken until its ttl ends", given.json);
  }
  return *status;
}

}  // namespace cli
