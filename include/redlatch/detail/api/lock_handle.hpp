#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/detail/util/timeout.hpp>
#include <redlatch/error.hpp>
#include <redlatch/lease.hpp>

namespace redlatch::detail {

/// What a lock object is inside: its definition, and a share of the client.
class lock_handle {
 public:
  lock_handle(client_ptr owner, kind which, std::span<const std::string_view> names,
              const lock_options& options, std::int64_t permits = 0)
      : client_{std::move(owner)}, spec_{client_->define(which, names, options, permits)} {}

  lock_handle(client_ptr owner, kind which, std::string_view name, const lock_options& options,
              std::int64_t permits = 0)
      : lock_handle{std::move(owner), which, std::span{&name, 1}, options, permits} {}

  lock_handle(lock_handle&&) noexcept = default;

  lock_handle& operator=(lock_handle&& other) noexcept {
    lock_handle taken{std::move(other)};
    client_.swap(taken.client_);
    spec_.swap(taken.spec_);
    return *this;
  }

  lock_handle(const lock_handle&) = delete;
  lock_handle& operator=(const lock_handle&) = delete;

  ~lock_handle() {
    if (spec_) {
      client_->on_lock_object_destroyed(*spec_);
    }
  }

  [[nodiscard]] client_interface& client() const {
    if (!spec_) {
      throw error{errc::invalid_argument, "redlatch: the lock object has been moved from"};
    }
    return *client_;
  }

  [[nodiscard]] const spec_ptr& spec() const noexcept { return spec_; }

  [[nodiscard]] std::string_view name() const noexcept {
    return spec_ ? client_->name(*spec_) : std::string_view{};
  }

  [[nodiscard]] std::optional<lease> try_acquire(clock::duration timeout,
                                                 const std::stop_token& stop = {},
                                                 owner_kind by = owner_kind::lease) const {
    hold_ptr taken = client().acquire(spec_, timeout, stop, by);
    if (!taken) {
      return std::nullopt;
    }
    return access::make<lease>(client_, std::move(taken));
  }

  operation<std::optional<lease>> async_try_acquire(clock::duration timeout,
                                                    const std::stop_token& stop = {}) const {
    return client().async_try_acquire(spec_, timeout, stop);
  }

  operation<lease> async_acquire() const { return client().async_acquire(spec_); }

  [[nodiscard]] lease acquire() const {
    return access::make<lease>(client_, client().acquire(spec_, forever, {}, owner_kind::lease));
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): a wait with no deadline cannot give false.
  bool lock(clock::duration timeout) const { return client().lock(spec_, timeout); }

  void unlock() const noexcept {
    if (spec_) {
      client_->unlock(client_, spec_);
    }
  }

  [[nodiscard]] bool held_by_this_thread() const noexcept {
    return spec_ && client_->held_by_this_thread(*spec_);
  }

 private:
  client_ptr client_;
  spec_ptr spec_;
};

}  // namespace redlatch::detail
