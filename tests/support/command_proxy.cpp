#include "support/command_proxy.hpp"

#include <hiredis/hiredis.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace redlatch::test {
namespace {

bool readable_soon(const descriptor& socket) {
  pollfd watched{socket.get(), POLLIN, 0};
  return ::poll(&watched, 1, 5) > 0;
}

std::string encoded(const answer& value) {
  switch (value.type) {
    case answer::kind::nil:
      return "$-1\r\n";
    case answer::kind::integer:
      return ':' + std::to_string(value.integer) + "\r\n";
    case answer::kind::text:
      return '$' + std::to_string(value.text.size()) + "\r\n" + value.text + "\r\n";
    case answer::kind::error:
      return "-" + value.text + "\r\n";
    case answer::kind::array:
      break;
  }
  std::string bytes = '*' + std::to_string(value.elements.size()) + "\r\n";
  for (const answer& each : value.elements) {
    bytes += encoded(each);
  }
  return bytes;
}

/// The next whole command, or no words.
words next_command(redisReader& parser) {
  void* raw = nullptr;
  if (redisReaderGetReply(&parser, &raw) != REDIS_OK) {
    throw std::runtime_error{"not a command"};
  }
  const std::unique_ptr<void, void (*)(void*)> owner{raw, freeReplyObject};
  const auto* parsed = static_cast<const redisReply*>(raw);
  words command;
  for (std::size_t at = 0; parsed != nullptr && at < parsed->elements; ++at) {
    command.emplace_back(parsed->element[at]->str, parsed->element[at]->len);
  }
  return command;
}

}  // namespace

answer command_proxy::session::forward(int port, const words& command) {
  return servers.try_emplace(port, port).first->second.call(command);
}

command_proxy::command_proxy(handler on_command) : on_command_{std::move(on_command)} {}

command_proxy::~command_proxy() {
  stopping_ = true;
  acceptor_.join();
  for (std::thread& each : sessions_) {
    each.join();
  }
}

void command_proxy::accept_connections() {
  while (!stopping_) {
    if (!readable_soon(listener_)) {
      continue;
    }
    descriptor client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    send_at_once(client);
    sessions_.emplace_back([this, socket = std::move(client)] {
      try {
        serve(socket);
      } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it only hangs up
      }
      ::shutdown(socket.get(), SHUT_RDWR);
    });
  }
}

void command_proxy::serve(const descriptor& client) const {
  const std::unique_ptr<redisReader, void (*)(redisReader*)> parser{redisReaderCreate(),
                                                                    redisReaderFree};
  session state;
  const auto send = [&](const std::optional<answer>& value) {
    if (value && !state.silent) {
      send_all(client.get(), encoded(*value));
    }
  };
  while (!stopping_ && !state.hang_up) {
    if (const words command = next_command(*parser); !command.empty()) {
      send(state.silent ? std::nullopt : on_command_(command, state));
      continue;
    }
    for (auto& [port, server] : state.servers) {
      while (server.readable()) {
        send(server.receive());
      }
    }
    if (readable_soon(client)) {
      std::array<char, 16384> block{};
      const auto size = ::recv(client.get(), block.data(), block.size(), 0);
      if (size <= 0) {
        return;
      }
      redisReaderFeed(parser.get(), block.data(), static_cast<std::size_t>(size));
    }
  }
}

}  // namespace redlatch::test
