#include "support/admin.hpp"

#include <hiredis/hiredis.h>
#include <poll.h>

#include <stdexcept>

#include "support/net.hpp"

namespace redlatch::test {
namespace {

answer convert(const redisReply& reply) {
  answer result;
  switch (reply.type) {
    case REDIS_REPLY_NIL:
      break;
    case REDIS_REPLY_INTEGER:
      result.type = answer::kind::integer;
      result.integer = reply.integer;
      result.text = std::to_string(reply.integer);
      break;
    case REDIS_REPLY_ARRAY:
      result.type = answer::kind::array;
      for (std::size_t i = 0; i < reply.elements; ++i) {
        result.elements.push_back(convert(*reply.element[i]));
      }
      break;
    default:
      result.type = reply.type == REDIS_REPLY_ERROR ? answer::kind::error : answer::kind::text;
      result.text.assign(reply.str, reply.len);
  }
  return result;
}

}  // namespace

std::vector<std::string> answer::texts() const {
  std::vector<std::string> result;
  result.reserve(elements.size());
  for (const auto& element : elements) {
    result.push_back(element.text);
  }
  return result;
}

std::string answer::field(const std::string& name) const {
  for (std::size_t i = 0; i + 1 < elements.size(); i += 2) {
    if (elements[i].text == name) {
      return elements[i + 1].text;
    }
  }
  const auto line = ("\n" + text).find("\n" + name + ":");
  if (line == std::string::npos) {
    return {};
  }
  const auto start = line + name.size() + 1;
  return text.substr(start, text.find('\r', start) - start);
}

admin_connection::admin_connection(int port) : context_{nullptr, redisFree} {
  descriptor socket = connect_to(port);
  if (!socket) {
    throw std::runtime_error{"no server listens on port " + std::to_string(port)};
  }
  context_.reset(redisConnectFd(socket.release()));
  redisSetTimeout(context_.get(), timeval{10, 0});
}

answer admin_connection::call(const words& command) {
  std::string request = '*' + std::to_string(command.size()) + "\r\n";
  for (const auto& word : command) {
    request += '$' + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  }
  check_errno(send_all(context_->fd, request), "sending to a test server");
  return receive();
}

answer admin_connection::receive() {
  void* raw = nullptr;
  if (redisGetReply(context_.get(), &raw) != REDIS_OK || raw == nullptr) {
    throw std::runtime_error{std::string{"no reply from a test server: "} + context_->errstr};
  }
  const std::unique_ptr<void, void (*)(void*)> owner{raw, freeReplyObject};
  return convert(*static_cast<const redisReply*>(raw));
}

bool admin_connection::readable() const {
  pollfd watched{context_->fd, POLLIN, 0};
  return context_->reader->pos < context_->reader->len || ::poll(&watched, 1, 0) > 0;
}

}  // namespace redlatch::test
