#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace redlatch::test {

/// A TCP proxy from a free loopback port to another loopback port, with a thread of its own and
/// faults to order. Any thread may call any member, and a fault is in force when the call returns.
///
/// As with real TCP, a stream never goes on after a gap: a connection that has lost bytes stays
/// silent in that direction until `heal()` or `cut()` closes it.
class proxy {
 public:
  explicit proxy(int target_port);
  proxy(proxy&& other) noexcept;
  proxy& operator=(proxy&& other) noexcept;
  ~proxy();

  [[nodiscard]] int port() const;
  /// `127.0.0.1:port`.
  [[nodiscard]] std::string address() const;
  /// `redis://127.0.0.1:port`, with `query` if there is one.
  [[nodiscard]] std::string url(const std::string& query = {}) const;

  /// Passes each reply on this long after it arrived. Delays overlap, as on a long wire.
  void delay_replies(std::chrono::nanoseconds delay);
  /// The same for requests. One that is under way still arrives after its sender has hung up.
  void delay_requests(std::chrono::nanoseconds delay);
  /// Passes requests on and discards replies.
  void drop_replies();
  /// Accepts connections and discards everything, both ways.
  void black_hole();
  /// Closes every connection, and each new one at once.
  void refuse();
  /// Closes every connection. New ones work.
  void cut();
  /// Ends all faults and delays, passes on what was delayed, and closes connections with gaps.
  void heal();

  /// These three act once, on the connection of the next request that contains `bytes`. A new one
  /// replaces one that has not fired. This one closes it without passing the request on.
  void cut_before(const std::string& bytes);
  /// Passes the request on, and closes the connection in place of the reply.
  void cut_after(const std::string& bytes);
  /// Passes the request on, and discards all replies from then on.
  void drop_reply_to(const std::string& bytes);
  /// Whether one of the three is still waiting for its request.
  [[nodiscard]] bool armed() const;

  /// How many commands clients have sent. Those inside TLS are not seen.
  [[nodiscard]] long long requests() const;
  /// How many connections clients have made.
  [[nodiscard]] long long connections() const;
  /// How many of them are open.
  [[nodiscard]] long long open_connections() const;

 private:
  class relay;
  std::unique_ptr<relay> relay_;
};

}  // namespace redlatch::test
