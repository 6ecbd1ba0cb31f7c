#pragma once

#include <netdb.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/un.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/socket.hpp>

namespace redlatch::detail::net {

/// Finds a server's addresses without blocking. `getaddrinfo` has no timeout, so a host name goes
/// to a detached thread that nobody waits for. There is at most one: a lookup that outlasts its
/// attempt serves the next.
class resolver {
 public:
  /// Fills `found`, or leaves it empty if the caller has to `watch` and ask again.
  trouble resolve(const endpoint& server, std::vector<socket_address>& found) {
    found.clear();
    if (server.port == 0) {
      sockaddr_un address{};
      address.sun_family = AF_UNIX;
      server.host.copy(&address.sun_path[0], sizeof address.sun_path - 1);
      found.emplace_back(&address, socklen_t{sizeof address});
      return std::nullopt;
    }
    if (lookup numeric{server}; numeric.run(AI_NUMERICHOST) == 0) {
      return numeric.collect(found);
    }
    if (running_ && !running_->done.load(std::memory_order_acquire)) {
      return std::nullopt;
    }
    const std::shared_ptr<lookup> ended = std::move(running_);
    return ended && ended->server == server ? ended->collect(found) : start(server);
  }

  void watch(poll_set& polls) const {
    if (running_) {
      polls.watch(running_->signal.get(), POLLIN);
    }
  }

 private:
  struct free_addresses {
    void operator()(addrinfo* list) const noexcept { ::freeaddrinfo(list); }
  };

  struct lookup {
    explicit lookup(endpoint wanted) : server{std::move(wanted)} {}

    int run(int flags) noexcept {
      addrinfo hints{};
      hints.ai_socktype = SOCK_STREAM;
      hints.ai_flags = flags | AI_NUMERICSERV;
      addrinfo* list = nullptr;
      status = ::getaddrinfo(server.host.c_str(), service.c_str(), &hints, &list);
      addresses.reset(list);
      return status;
    }

    trouble collect(std::vector<socket_address>& found) const {
      for (const addrinfo* each = addresses.get(); each != nullptr; each = each->ai_next) {
        found.emplace_back(each->ai_addr, each->ai_addrlen);
      }
      if (found.empty()) {
        return failure{errc::unavailable,
                       std::string{"cannot resolve the host name: "} + ::gai_strerror(status)};
      }
      return std::nullopt;
    }

    endpoint server;
    std::string service = std::to_string(server.port);
    std::unique_ptr<addrinfo, free_addresses> addresses;
    int status = 0;
    descriptor signal;
    std::atomic<bool> done{false};
    /// The thread's share, until it has taken it.
    std::shared_ptr<lookup> self;
  };

  static void* work(void* argument) noexcept {
    const std::shared_ptr<lookup> task = std::move(static_cast<lookup*>(argument)->self);
    task->run(0);
    task->done.store(true, std::memory_order_release);
    ::eventfd_write(task->signal.get(), 1);
    return nullptr;
  }

  trouble start(const endpoint& server) {
    auto task = std::make_shared<lookup>(server);
    task->signal = descriptor{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (!task->signal) {
      return system_failure("cannot resolve the host name", errno);
    }
    // The thread inherits this mask, and so never takes a signal that is meant for the program.
    sigset_t all{};
    sigset_t before{};
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    task->self = task;
    pthread_t thread{};
    const int refused = ::pthread_create(&thread, nullptr, &work, task.get());
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (refused != 0) {
      task->self.reset();
      return system_failure("cannot start a thread to resolve the host name", refused);
    }
    ::pthread_detach(thread);
    running_ = std::move(task);
    return std::nullopt;
  }

  std::shared_ptr<lookup> running_;
};

}  // namespace redlatch::detail::net
