// An order service on Boost.Asio with one I/O thread. A customer sends the name of an item on a
// line, and gets "sold" or "sold out". While orders for one item wait for its lock, the thread goes
// on serving the others.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <chrono>
#include <map>
#include <string>

#include <redlatch/asio.hpp>
#include <redlatch/redlatch.hpp>

#include "example.hpp"

// NOLINTBEGIN(clang-analyzer-core.CallAndMessage): the analyzer does not know coroutine frames
namespace {

namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr int consoles = 10;
constexpr int customers = 100;

void rethrow(const std::exception_ptr& thrown) {
  if (thrown) {
    std::rethrow_exception(thrown);
  }
}

/// Stands for a database. Each call takes a moment, in which other orders run.
class warehouse {
 public:
  awaitable<int> read(std::string item) {
    co_await round_trip();
    const auto found = stock_.find(item);
    co_return found == stock_.end() ? 0 : found->second;
  }

  awaitable<void> write(std::string item, int left) {
    co_await round_trip();
    stock_[item] = left;
  }

 private:
  static awaitable<void> round_trip() {
    asio::steady_timer timer{co_await asio::this_coro::executor, 2ms};
    co_await timer.async_wait(use_awaitable);
  }

  std::map<std::string, int> stock_{{"console", consoles}, {"cable", 1}};
};

class service {
 public:
  service(asio::io_context& loop, const std::string& url)
      : client_{url}, acceptor_{loop, {asio::ip::address_v4::loopback(), 0}} {}

  [[nodiscard]] tcp::endpoint address() const { return acceptor_.local_endpoint(); }

  awaitable<void> serve(int connections) {
    for (int served = 0; served < connections; ++served) {
      tcp::socket socket = co_await acceptor_.async_accept(use_awaitable);
      asio::co_spawn(acceptor_.get_executor(), answer(std::move(socket)), rethrow);
    }
  }

 private:
  awaitable<std::string> order(std::string item) {
    redlatch::mutex lock{client_, example::name("stock:" + item)};
    // A lease belongs to no thread, so it may cross a co_await. A std::lock_guard may not.
    const std::optional<redlatch::lease> held =
        co_await lock.async_try_acquire_for(10s)(use_awaitable);
    if (!held) {
      co_return "busy";
    }
    const int left = co_await warehouse_.read(item);
    if (left == 0) {
      co_return "sold out";
    }
    co_await warehouse_.write(item, left - 1);
    co_return "sold";  // The lease's destructor sends the release, and does not wait for it.
  }

  awaitable<void> answer(tcp::socket socket) {
    std::string request;
    request.resize(co_await asio::async_read_until(socket, asio::dynamic_buffer(request, 100), '\n',
                                                   use_awaitable) -
                   1);
    const std::string reply = co_await order(request) + '\n';
    co_await asio::async_write(socket, asio::buffer(reply), use_awaitable);
  }

  redlatch::client client_;
  tcp::acceptor acceptor_;
  warehouse warehouse_;
};

struct tally {
  int answers = 0;
  int consoles_sold = 0;
  int answers_before_the_cable = 0;
  bool cable_sold = false;
};

awaitable<void> customer(tcp::endpoint shop, std::string item, tally& seen) {
  tcp::socket socket{co_await asio::this_coro::executor};
  co_await socket.async_connect(shop, use_awaitable);
  const std::string request = item + '\n';
  co_await asio::async_write(socket, asio::buffer(request), use_awaitable);
  std::string reply;
  co_await asio::async_read_until(socket, asio::dynamic_buffer(reply), '\n', use_awaitable);
  if (item == "cable") {
    seen.cable_sold = reply == "sold\n";
    seen.answers_before_the_cable = seen.answers;
  } else if (reply == "sold\n") {
    ++seen.consoles_sold;
  }
  ++seen.answers;
}

bool run_example(const std::string& url) {
  asio::io_context loop{1};
  service shop{loop, url};
  tally seen;
  asio::co_spawn(loop, shop.serve(customers + 1), rethrow);
  for (int index = 0; index < customers; ++index) {
    asio::co_spawn(loop, customer(shop.address(), "console", seen), rethrow);
  }
  asio::co_spawn(loop, customer(shop.address(), "cable", seen), rethrow);
  loop.run();

  example::say(std::to_string(customers) + " customers wanted " + std::to_string(consoles) +
               " consoles, and " + std::to_string(seen.consoles_sold) + " were sold");
  example::say("the last customer wanted a cable, and was answered after " +
               std::to_string(seen.answers_before_the_cable) + " of the others");
  return seen.consoles_sold == consoles && seen.cable_sold;
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run_example); }
// NOLINTEND(clang-analyzer-core.CallAndMessage)
