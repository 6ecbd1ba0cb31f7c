#pragma once

#include <hiredis/hiredis.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "support/files.hpp"

namespace redlatch::test {

/// One end of a proxied connection, with the bytes that are on their way to it.
struct proxy_end {
  using clock = std::chrono::steady_clock;
  struct parcel {
    clock::time_point due;
    std::string bytes;
  };

  descriptor socket;
  std::deque<parcel> queue{};
  bool ended = false;    ///< Nothing more comes from this end.
  bool has_gap = false;  ///< Bytes for this end were discarded.
  bool full = false;     ///< Its socket takes no more for now.

  /// What has arrived, without waiting.
  std::string read() {
    std::array<char, 65536> buffer;
    const auto size = ::recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size > 0) {
      return {buffer.data(), static_cast<std::size_t>(size)};
    }
    ended = size == 0 || (errno != EAGAIN && errno != EINTR);
    return {};
  }

  /// Sends what is due, without waiting.
  void flush(clock::time_point now) {
    full = false;
    while (!full && !queue.empty() && queue.front().due <= now) {
      std::string& bytes = queue.front().bytes;
      const auto sent =
          ::send(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent >= 0) {
        bytes.erase(0, static_cast<std::size_t>(sent));
      } else if (errno != EAGAIN) {
        bytes.clear();
      }
      full = !bytes.empty();
      if (!full) {
        queue.pop_front();
      }
    }
  }

  [[nodiscard]] pollfd watch() const {
    const int events = (ended ? 0 : POLLIN) | (full ? POLLOUT : 0);
    return {events == 0 ? -1 : socket.get(), static_cast<short>(events), 0};
  }
};

/// A client's connection through the proxy.
struct proxy_link {
  proxy_end client;
  proxy_end server;
  bool cut_at_reply = false;
  bool closed = false;
  std::string tail{};  ///< The end of the last read, in case the bytes sought straddle two.
  std::unique_ptr<redisReader, void (*)(redisReader*)> parser{redisReaderCreate(), redisReaderFree};

  /// Closing the descriptors would not do: a forked child may have copies.
  void close() {
    ::shutdown(client.socket.get(), SHUT_RDWR);
    ::shutdown(server.socket.get(), SHUT_RDWR);
    closed = true;
  }

  [[nodiscard]] bool drained() const {
    return (client.ended && server.queue.empty()) || (server.ended && client.queue.empty());
  }

  /// How many commands these bytes complete.
  [[nodiscard]] int count_commands(std::string_view bytes) const {
    int count = 0;
    redisReaderFeed(parser.get(), bytes.data(), bytes.size());
    void* command = nullptr;
    while (redisReaderGetReply(parser.get(), &command) == REDIS_OK && command != nullptr) {
      freeReplyObject(command);
      ++count;
    }
    return count;
  }

  /// Whether `sought` ends within `bytes`, the next of the client's stream.
  bool finds(const std::string& sought, const std::string& bytes) {
    tail += bytes;
    const bool found = tail.find(sought) != std::string::npos;
    tail.erase(0, found ? tail.size() : tail.size() - std::min(tail.size(), sought.size() - 1));
    return found;
  }
};

}  // namespace redlatch::test
