#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <redlatch/core.hpp>

#include "locks/harness/any_lock.hpp"

namespace redlatch::test {

/// A lock through the calls of its base classes.
class plain_side : public any_lock {
 public:
  explicit plain_side(const std::shared_ptr<lockable>& lock) : lock_{lock}, lockable_{lock.get()} {}
  explicit plain_side(std::shared_ptr<leasable> lock) : lock_{std::move(lock)} {}

  [[nodiscard]] std::string name() const override { return std::string{lock_->name()}; }
  lease acquire() override { return lock_->acquire(); }
  std::optional<lease> acquire(const std::stop_token& stop) override {
    return lock_->acquire(stop);
  }
  std::optional<lease> try_acquire() override { return lock_->try_acquire(); }
  std::optional<lease> try_acquire_for(std::chrono::milliseconds timeout,
                                       const std::stop_token& stop) override {
    return lock_->try_acquire_for(timeout, stop);
  }
  void lock() override { standard().lock(); }
  bool try_lock() override { return standard().try_lock(); }
  bool try_lock_for(std::chrono::milliseconds timeout) override {
    return standard().try_lock_for(timeout);
  }
  bool try_lock_until(std::chrono::system_clock::time_point deadline) override {
    return standard().try_lock_until(deadline);
  }
  void unlock() override { standard().unlock(); }
  bool held_by_this_thread() override { return standard().held_by_this_thread(); }

 protected:
  leasable& subject() { return *lock_; }

 private:
  lockable& standard() {
    if (lockable_ == nullptr) {
      throw std::logic_error{"this kind has only the lease calls"};
    }
    return *lockable_;
  }

  std::shared_ptr<leasable> lock_;
  lockable* lockable_ = nullptr;
};

/// A `shared_mutex` through its `_shared` calls.
template <class Connection>
class shared_side : public any_lock {
 public:
  explicit shared_side(basic_shared_mutex<Connection> lock) : lock_{std::move(lock)} {}

  [[nodiscard]] std::string name() const override { return std::string{lock_.name()}; }
  lease acquire() override { return lock_.acquire_shared(); }
  std::optional<lease> acquire(const std::stop_token& stop) override {
    return lock_.acquire_shared(stop);
  }
  std::optional<lease> try_acquire() override { return lock_.try_acquire_shared(); }
  std::optional<lease> try_acquire_for(std::chrono::milliseconds timeout,
                                       const std::stop_token& stop) override {
    return lock_.try_acquire_shared_for(timeout, stop);
  }
  void lock() override { lock_.lock_shared(); }
  bool try_lock() override { return lock_.try_lock_shared(); }
  bool try_lock_for(std::chrono::milliseconds timeout) override {
    return lock_.try_lock_shared_for(timeout);
  }
  bool try_lock_until(std::chrono::system_clock::time_point deadline) override {
    return lock_.try_lock_shared_until(deadline);
  }
  void unlock() override { lock_.unlock_shared(); }
  bool held_by_this_thread() override { return lock_.held_shared_by_this_thread(); }

 protected:
  basic_shared_mutex<Connection>& subject() { return lock_; }

 private:
  basic_shared_mutex<Connection> lock_;
};

template <class Plain, class Lock>
lock_ptr erase_lockable(Lock lock) {
  const std::shared_ptr<lockable> shared = std::make_shared<Lock>(std::move(lock));
  return std::make_unique<Plain>(shared);
}

template <class Connection, class Plain = plain_side, class Shared = shared_side<Connection>>
lock_ptr make_lock(const basic_client<Connection>& owner, kind of, const std::string& name,
                   const lock_options& options) {
  switch (of) {
    case kind::mutex:
      return erase_lockable<Plain>(basic_mutex{owner, name, options});
    case kind::recursive:
      return erase_lockable<Plain>(basic_recursive_mutex{owner, name, options});
    case kind::fair:
      return erase_lockable<Plain>(basic_fair_mutex{owner, name, options});
    case kind::reader:
      return std::make_unique<Shared>(basic_shared_mutex{owner, name, options});
    case kind::writer:
      return erase_lockable<Plain>(basic_shared_mutex{owner, name, options});
    case kind::permit:
      return std::make_unique<Plain>(std::shared_ptr<leasable>{
          std::make_shared<basic_semaphore<Connection>>(owner, name, 1, options)});
    case kind::multi:
      return erase_lockable<Plain>(
          basic_multi_mutex{owner, std::vector{name, second_name(name)}, options});
    case kind::stripe:
      return erase_lockable<Plain>(
          std::move(basic_striped_mutex{owner, name, 4, options}.for_key(7)));
    case kind::redisson:
      break;
  }
  return erase_lockable<Plain>(basic_redisson_mutex{owner, name, options});
}

}  // namespace redlatch::test
