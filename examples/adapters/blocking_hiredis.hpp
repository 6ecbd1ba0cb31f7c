#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "hiredis_reply.hpp"

/// A `redlatch::blocking_connection` over a plain `redisContext`. The client calls it on a thread
/// that blocks all signals, so hiredis meets neither SIGPIPE nor EINTR.
class blocking_hiredis {
 public:
  blocking_hiredis(std::string host, int port) : host_{std::move(host)}, port_{port} {}

  [[nodiscard]] std::string address() const { return host_ + ':' + std::to_string(port_); }

  std::vector<redlatch::reply> run(std::span<const redlatch::command> commands,
                                   redlatch::clock::time_point deadline) {
    const auto left = std::max<long>((deadline - redlatch::clock::now()).count() / 1000, 1000);
    const timeval timeout{left / 1'000'000, left % 1'000'000};
    if (!context_) {
      context_.reset(redisConnectWithTimeout(host_.c_str(), port_, timeout));
    }
    std::vector<redlatch::reply> replies;
    if (!context_ || context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK) {
      return fail(std::move(replies), commands.size(), redlatch::reply_type::not_sent);
    }
    for (const redlatch::command& words : commands) {
      std::vector<const char*> starts;
      std::vector<std::size_t> sizes;
      for (const std::string& word : words) {
        starts.push_back(word.data());
        sizes.push_back(word.size());
      }
      redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(),
                             sizes.data());
    }
    for (void* raw = nullptr; replies.size() < commands.size(); freeReplyObject(raw)) {
      if (redisGetReply(context_.get(), &raw) != REDIS_OK) {
        return fail(std::move(replies), commands.size(), redlatch::reply_type::unknown);
      }
      replies.push_back(to_reply(*static_cast<const redisReply*>(raw)));
    }
    return replies;
  }

 private:
  // A context that has failed could give a late reply to the next command, so it must go.
  std::vector<redlatch::reply> fail(std::vector<redlatch::reply> replies, std::size_t count,
                                    redlatch::reply_type how) {
    replies.resize(count, {.type = how, .text = context_ ? &context_->errstr[0] : "out of memory"});
    context_.reset();
    return replies;
  }

  std::string host_;
  int port_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_{nullptr, &redisFree};
};
