#pragma once

#include <memory>
#include <string>
#include <vector>

struct redisContext;

namespace redlatch::test {

/// A command's words. They may hold any bytes.
using words = std::vector<std::string>;

/// A server's reply.
struct answer {
  enum class kind { nil, integer, text, error, array };

  kind type = kind::nil;
  long long integer = 0;
  std::string text{};  ///< Of a string, a status or an error; an integer's digits.
  std::vector<answer> elements{};

  [[nodiscard]] bool is_nil() const { return type == kind::nil; }
  [[nodiscard]] bool is_error() const { return type == kind::error; }
  /// The text of each element.
  [[nodiscard]] std::vector<std::string> texts() const;
  /// The value of `name` in an `INFO` text or in an array of names and values. Empty if absent.
  [[nodiscard]] std::string field(const std::string& name) const;
};

/// A plain connection to a loopback port, which shares no code with the library under test.
/// It raises no SIGPIPE, and throws if the link fails or stays silent for ten seconds.
class admin_connection {
 public:
  explicit admin_connection(int port);

  /// Sends a command and reads its reply, which may be an error.
  answer call(const words& command);
  /// Reads one more reply, such as a subscription's message.
  answer receive();
  /// Whether the server has closed the link or sent something that is yet unread.
  [[nodiscard]] bool readable() const;

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace redlatch::test
