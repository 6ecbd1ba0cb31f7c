#include "support/proxy.hpp"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>
#include <type_traits>
#include <vector>

#include "support/net.hpp"
#include "support/proxy_link.hpp"

// A forked child has the memory of a proxy's thread but not the thread, and would report it as
// lost. NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:test::proxy::relay"; }

namespace redlatch::test {
namespace {

using clock = proxy_end::clock;

enum class trap { none, cut_before, cut_after, drop_reply };

struct faults {
  std::chrono::nanoseconds request_delay{};
  std::chrono::nanoseconds reply_delay{};
  bool drop_requests = false;
  bool drop_replies = false;
  bool refuse = false;
  trap armed = trap::none;
  std::string sought{};
};

/// What the proxy's thread and its callers share.
struct traffic {
  faults fault;
  std::list<proxy_link> links;
  long long requests = 0;
  long long connections = 0;
  bool stopping = false;

  void cut() {
    for (auto& link : links) {
      link.close();
    }
  }

  void arm(trap action, const std::string& bytes) {
    fault.armed = action;
    fault.sought = bytes;
    for (auto& link : links) {
      link.tail.clear();
    }
  }

  void take_request(proxy_link& link) {
    std::string bytes = link.client.read();
    if (bytes.empty()) {
      return;
    }
    requests += link.count_commands(bytes);
    if (fault.armed != trap::none && link.finds(fault.sought, bytes)) {
      const trap action = std::exchange(fault.armed, trap::none);
      if (action == trap::cut_before) {
        link.close();
        return;
      }
      link.client.has_gap = true;
      link.cut_at_reply = action == trap::cut_after;
    }
    link.server.has_gap = link.server.has_gap || fault.drop_requests;
    if (!link.server.has_gap) {
      link.server.queue.push_back({clock::now() + fault.request_delay, std::move(bytes)});
    }
  }

  void take_reply(proxy_link& link) const {
    std::string bytes = link.server.read();
    if (bytes.empty()) {
      return;
    }
    link.client.has_gap = link.client.has_gap || fault.drop_replies;
    if (!link.client.has_gap) {
      link.client.queue.push_back({clock::now() + fault.reply_delay, std::move(bytes)});
    } else if (link.cut_at_reply && link.server.queue.empty()) {
      link.close();
    }
  }

  void serve(proxy_link& link, bool client_ready, bool server_ready) {
    if (client_ready && !link.closed) {
      take_request(link);
    }
    if (server_ready && !link.closed) {
      take_reply(link);
    }
    link.server.flush(clock::now());
    link.client.flush(clock::now());
    if (link.drained()) {
      link.close();
    }
  }

  /// Lists the sockets to wait on, and says how long to wait.
  timespec prepare(std::vector<pollfd>& watched) {
    links.remove_if([](const proxy_link& link) { return link.closed; });
    const auto now = clock::now();
    std::chrono::nanoseconds wait = std::chrono::hours{1};
    for (const auto& link : links) {
      for (const proxy_end* end : {&link.client, &link.server}) {
        watched.push_back(end->watch());
        if (!end->queue.empty() && !end->full) {
          wait = std::min(wait, std::max(end->queue.front().due, now) - now);
        }
      }
    }
    return {wait / std::chrono::seconds{1}, (wait % std::chrono::seconds{1}).count()};
  }
};

}  // namespace

class proxy::relay {
 public:
  explicit relay(int target_port) : target_port_{target_port} {}
  relay(const relay&) = delete;
  relay& operator=(const relay&) = delete;
  ~relay() {
    if (::getpid() != owner_) {
      thread_.detach();  // A forked child has no such thread.
      return;
    }
    with([](traffic& shared) {
      shared.stopping = true;
      shared.cut();
    });
    thread_.join();
    ::shutdown(listener_.get(), SHUT_RDWR);
  }

  [[nodiscard]] const reserved_port& port() const { return port_; }

  /// Runs `action` on the shared state, and has the thread look at it again.
  template <class Action>
  std::invoke_result_t<Action, traffic&> with(Action action) {
    const std::scoped_lock guard{mutex_};
    ::eventfd_write(wake_.get(), 1);
    return action(shared_);
  }

 private:
  void accept() {
    descriptor client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!client) {
      return;
    }
    ++shared_.connections;
    send_at_once(client);
    descriptor server = shared_.fault.refuse ? descriptor{} : connect_to(target_port_);
    if (server) {
      shared_.links.push_back({{std::move(client)}, {std::move(server)}});
    }
  }

  void run() {
    ::prctl(PR_SET_TIMERSLACK, 1UL);  // The default would add 50 µs to every delay.
    std::vector<pollfd> watched;
    std::unique_lock guard{mutex_};
    while (!shared_.stopping) {
      watched = {{wake_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
      const timespec wait = shared_.prepare(watched);
      guard.unlock();
      ::ppoll(watched.data(), watched.size(), &wait, nullptr);
      guard.lock();

      std::size_t next = 2;
      for (auto& link : shared_.links) {
        shared_.serve(link, watched[next].revents != 0, watched[next + 1].revents != 0);
        next += 2;
      }
      if (eventfd_t count = 0; watched[0].revents != 0) {
        ::eventfd_read(wake_.get(), &count);
      }
      if (watched[1].revents != 0) {
        accept();
      }
    }
  }

  int target_port_;
  pid_t owner_ = ::getpid();
  reserved_port port_;
  descriptor listener_ = listen_on(port_);
  descriptor wake_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex_;
  traffic shared_;
  std::thread thread_{[this] { run(); }};
};

proxy::proxy(int target_port) : relay_{std::make_unique<relay>(target_port)} {}
proxy::proxy(proxy&& other) noexcept = default;
proxy& proxy::operator=(proxy&& other) noexcept = default;
proxy::~proxy() = default;

int proxy::port() const { return relay_->port().number(); }
std::string proxy::address() const { return relay_->port().address(); }

std::string proxy::url(const std::string& query) const {
  return "redis://" + address() + (query.empty() ? "" : "?" + query);
}

void proxy::delay_replies(std::chrono::nanoseconds delay) {
  relay_->with([&](traffic& shared) { shared.fault.reply_delay = delay; });
}

void proxy::delay_requests(std::chrono::nanoseconds delay) {
  relay_->with([&](traffic& shared) { shared.fault.request_delay = delay; });
}

void proxy::drop_replies() {
  relay_->with([](traffic& shared) { shared.fault.drop_replies = true; });
}

void proxy::black_hole() {
  relay_->with([](traffic& shared) {
    shared.fault.drop_requests = true;
    shared.fault.drop_replies = true;
  });
}

void proxy::refuse() {
  relay_->with([](traffic& shared) {
    shared.fault.refuse = true;
    shared.cut();
  });
}

void proxy::cut() {
  relay_->with([](traffic& shared) { shared.cut(); });
}

void proxy::heal() {
  relay_->with([](traffic& shared) {
    shared.fault = {};
    for (auto& link : shared.links) {
      link.server.flush(clock::time_point::max());
      link.client.flush(clock::time_point::max());
      if (link.client.has_gap || link.server.has_gap) {
        link.close();
      }
    }
  });
}

void proxy::cut_before(const std::string& bytes) {
  relay_->with([&](traffic& shared) { shared.arm(trap::cut_before, bytes); });
}

void proxy::cut_after(const std::string& bytes) {
  relay_->with([&](traffic& shared) { shared.arm(trap::cut_after, bytes); });
}

void proxy::drop_reply_to(const std::string& bytes) {
  relay_->with([&](traffic& shared) { shared.arm(trap::drop_reply, bytes); });
}

bool proxy::armed() const {
  return relay_->with([](const traffic& shared) { return shared.fault.armed != trap::none; });
}

long long proxy::requests() const {
  return relay_->with([](const traffic& shared) { return shared.requests; });
}

long long proxy::connections() const {
  return relay_->with([](const traffic& shared) { return shared.connections; });
}

long long proxy::open_connections() const {
  return relay_->with([](const traffic& shared) {
    return std::ranges::count(shared.links, false, &proxy_link::closed);
  });
}

}  // namespace redlatch::test
