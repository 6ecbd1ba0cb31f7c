#pragma once

#include <hiredis/hiredis.h>

#include <charconv>
#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/util/redis_error.hpp>

namespace redlatch::detail::net {

/// Limits of one reply: the bytes of all its strings, the bytes of a status or error, the elements
/// of all its arrays, and arrays within arrays.
inline constexpr std::size_t max_reply_bytes = std::size_t{16} << 20U;
inline constexpr std::size_t max_reply_line = std::size_t{64} << 10U;
inline constexpr std::size_t max_reply_elements = std::size_t{1} << 20U;
inline constexpr int max_reply_depth = 7;

/// Appends a command in RESP. hiredis would allocate a buffer for each, only to have it copied.
inline void append_command(std::string& output, const command& words) {
  constexpr std::size_t framing = 25;  // A type, the digits of a size, and two line ends.
  std::size_t most = framing;
  for (const std::string& word : words) {
    most += framing + word.size();
  }
  const std::size_t used = output.size();
  output.resize(used + most);
  char* end = output.data() + used;
  const auto end_line = [&end] {
    *end++ = '\r';
    *end++ = '\n';
  };
  const auto header = [&](char type, std::size_t size) {
    *end++ = type;
    end = std::to_chars(end, end + 20, size).ptr;
    end_line();
  };
  header('*', words.size());
  for (const std::string& word : words) {
    header('$', word.size());
    end += word.copy(end, word.size());
    end_line();
  }
  output.resize(static_cast<std::size_t>(end - output.data()));
}

/// Whether this is an error reply of that kind.
inline bool is_error(const reply& answer, error_kind kind) {
  return answer.type == reply_type::error && kind_of_error(answer.text) == kind;
}

/// The text of a field in an array of names and values, or nothing.
inline std::string_view field_of(const reply& pairs, std::string_view name) {
  for (std::size_t at = 0; at + 1 < pairs.elements.size(); at += 2) {
    if (pairs.elements[at].text == name) {
      return pairs.elements[at + 1].text;
    }
  }
  return {};
}

/// Turns bytes into replies. hiredis parses and calls back for each value, so that the limits are
/// checked before anything is allocated.
class reply_reader {
 public:
  reply_reader() {
    functions_.createString = [](const redisReadTask* task, char* text, std::size_t size) {
      return build(task, [&](reply_reader& self) { return self.add_text(*task, {text, size}); });
    };
    // The count is an int in hiredis 0.14 and a size_t later.
    functions_.createArray = [](const redisReadTask* task, auto count) -> void* {
      const std::size_t size{static_cast<std::make_unsigned_t<decltype(count)>>(count)};
      return build(task, [&](reply_reader& self) { return self.add_array(*task, size); });
    };
    functions_.createInteger = [](const redisReadTask* task, long long value) {
      return build(task, [&](reply_reader& self) {
        reply* added = self.add(*task, reply_type::integer);
        added->integer = value;
        return added;
      });
    };
    functions_.createNil = [](const redisReadTask* task) {
      return build(task, [&](reply_reader& self) { return self.add(*task, reply_type::nil); });
    };
#if HIREDIS_MAJOR >= 1
    functions_.createDouble = [](const redisReadTask* task, double, char*, std::size_t) {
      return build(task, [](reply_reader& self) { return self.refuse(not_resp2); });
    };
    functions_.createBool = [](const redisReadTask* task, int) {
      return build(task, [](reply_reader& self) { return self.refuse(not_resp2); });
    };
#endif
    functions_.freeObject = [](void*) {};
    reader_.reset(redisReaderCreateWithFunctions(&functions_));
    if (!reader_) {
      throw std::bad_alloc{};
    }
    reader_->privdata = this;
  }

  reply_reader(const reply_reader&) = delete;
  reply_reader& operator=(const reply_reader&) = delete;
  ~reply_reader() = default;

  /// Appends the replies that these bytes complete. After a failure the reader is of no more use.
  maybe_failure feed(std::string_view bytes, std::vector<reply>& replies) {
    bool good = redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) == REDIS_OK;
    while (good && reader_->pos < reader_->len) {
      void* complete = nullptr;
      good = redisReaderGetReply(reader_.get(), &complete) == REDIS_OK;
      if (complete == nullptr) {
        good = good && rest_fits();
        break;
      }
      replies.push_back(std::exchange(root_, {}));
      bytes_ = 0;
      elements_ = 0;
    }
    if (good) {
      return std::nullopt;
    }
    return failure{errc::protocol, refusal_ ? refusal_
                                            : "does not speak the Redis protocol (" +
                                                  printable(&reader_->errstr[0]) + ")"};
  }

 private:
  static constexpr const char* not_resp2 = "sent a reply that is not RESP2";
  static constexpr const char* too_large = "sent a reply of more than 16 MiB";
  static constexpr const char* too_long = "sent a reply line of more than 64 KiB";

  struct free_reader {
    void operator()(redisReader* reader) const noexcept { redisReaderFree(reader); }
  };

  /// No exception may cross hiredis's frames.
  template <class Step>
  static void* build(const redisReadTask* task, Step step) noexcept {
    reply_reader& self = *static_cast<reply_reader*>(task->privdata);
    try {
      return step(self);
    } catch (const std::exception&) {
      return self.refuse("sent a reply that does not fit in memory");
    }
  }

  reply* refuse(const char* cause) noexcept {
    refusal_ = cause;
    return nullptr;
  }

  /// An array grows only while none of its elements is open, so hiredis's pointers stay valid.
  reply* add(const redisReadTask& task, reply_type type) {
    reply& added =
        task.parent ? static_cast<reply*>(task.parent->obj)->elements.emplace_back() : root_;
    added.type = type;
    return &added;
  }

  reply* add_text(const redisReadTask& task, std::string_view text) {
    const bool line = task.type == REDIS_REPLY_STATUS || task.type == REDIS_REPLY_ERROR;
    if (!line && task.type != REDIS_REPLY_STRING) {
      return refuse(not_resp2);
    }
    if (line && text.size() > max_reply_line) {
      return refuse(too_long);
    }
    if (text.size() > max_reply_bytes - bytes_) {
      return refuse(too_large);
    }
    bytes_ += text.size();
    reply* added =
        add(task, task.type == REDIS_REPLY_ERROR ? reply_type::error : reply_type::string);
    added->text = text;
    return added;
  }

  reply* add_array(const redisReadTask& task, std::size_t size) {
    if (task.type != REDIS_REPLY_ARRAY) {
      return refuse(not_resp2);
    }
    int depth = 1;
    for (const redisReadTask* outer = task.parent; outer != nullptr; outer = outer->parent) {
      ++depth;
    }
    if (depth > max_reply_depth) {
      return refuse("sent a reply that is nested more than 7 deep");
    }
    if (size > max_reply_elements - elements_) {
      return refuse("sent a reply of more than 1048576 elements");
    }
    elements_ += size;
    reply* added = add(task, reply_type::array);
    added->elements.reserve(size < 16 ? size : 16);
    return added;
  }

  /// hiredis buffers an unfinished value, less its type byte. If that starts with a whole line, the
  /// line is the length of a bulk string.
  bool rest_fits() {
    const std::string_view rest{reader_->buf + reader_->pos, reader_->len - reader_->pos};
    const std::size_t end = rest.substr(0, 32).find("\r\n");
    if (end == std::string_view::npos) {
      refusal_ = rest.size() > max_reply_line + 1 ? too_long : nullptr;
    } else if (!parse_number(rest.substr(0, end),
                             static_cast<std::int64_t>(max_reply_bytes - bytes_))) {
      refusal_ = too_large;
    }
    return refusal_ == nullptr;
  }

  redisReplyObjectFunctions functions_{};
  std::unique_ptr<redisReader, free_reader> reader_;
  reply root_;
  std::size_t bytes_ = 0;
  std::size_t elements_ = 0;
  const char* refusal_ = nullptr;
};

}  // namespace redlatch::detail::net
