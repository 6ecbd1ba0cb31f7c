#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/link.hpp>
#include <redlatch/detail/net/resp.hpp>
#include <redlatch/detail/util/block_cache.hpp>

// What a pipeline takes and gives.
namespace redlatch::detail::net {

/// A request on its way, with what Cluster has to remember between its sendings.
struct job {
  request* batch = nullptr;
  bool asking = false;
  int redirects = 0;
  /// It has waited for a new slot map once, because its node could not be reached.
  bool rerouted = false;
};

/// A job in a pipeline. Without a batch it stands for replies that no caller wants.
struct pipeline_entry {
  using list = std::list<pipeline_entry, cached_allocator<pipeline_entry>>;
  using position = list::iterator;
  using deadline_index =
      std::multimap<clock::time_point, position, std::less<>,
                    cached_allocator<std::pair<const clock::time_point, position>>>;
  enum class purpose : std::uint8_t { request, shared_wait, login };

  purpose is = purpose::request;
  job work{};
  deadline_index::iterator deadline{};
  /// Replies that the batch is to have.
  std::size_t total = 0;
  /// Replies still to come. Not 0 once it is written, until only a shared `WAIT` is left.
  std::size_t awaited = 0;
  /// So many of those, from the first, alternate between `ASKING` and a command.
  std::size_t paired = 0;
  clock::time_point expired_at = clock::time_point::max();
  bool leaves_token = false;
  /// Its last command was not written: it gets the reply to the next shared `WAIT`.
  bool shares_wait = false;
};

/// A connection that timed out while a request that leaves a token was on its way.
struct timed_out_connection {
  std::unique_ptr<stream> open{};
  /// Replies that it still owes.
  std::size_t awaited = 0;
};

/// Gives a request `count` replies, by adding ones that say why there is no answer.
inline void fill_replies(request& batch, std::size_t count, reply_type type, const failure& cause) {
  batch.replies.resize(count, reply{.type = type, .cause = cause.code, .text = cause.text});
}

/// Why an error reply means that its connection is of no more use, if it does.
inline maybe_failure ends_connection(const reply& answer, const server_link& link) {
  if (is_error(answer, error_kind::demoted)) {
    return failure{errc::unavailable, "is no longer a master: " + printable(answer.text)};
  }
  if (link.settings().logins.fetched() &&
      (is_error(answer, error_kind::no_login) || has_code(answer.text, "WRONGPASS"))) {
    return failure{errc::unavailable, "says that the login has expired"};
  }
  return std::nullopt;
}

/// Appends the reply to a request's next command, or an error if that was not for this proxy.
inline void add_reply(request& batch, reply answer, const server_link& link) {
  const std::size_t index = batch.replies.size();
  if (link.settings().strict_proxy && index < batch.commands.size() &&
      breaks_strict_proxy(batch.commands[index])) {
    answer = {.type = reply_type::error,
              .text = "ERR unknown command '" + batch.commands[index][0] + "' for this proxy"};
  }
  batch.replies.push_back(std::move(answer));
}

}  // namespace redlatch::detail::net
