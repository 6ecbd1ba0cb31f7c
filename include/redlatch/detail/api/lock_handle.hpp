#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>

#include <redlatch/detail/api/client_interface.hpp>
#include <redlatch/error.hpp>
#include <redlatch/lease.hpp>

namespace redlatch::detail {

/// What a lock object is inside: its definition, and a share of the engine.
class lock_handle {
 public:
  lock_handle(std::shared_ptr<service> engine, const kind& of,
              std::span<const std::string_view> names, const lock_options& options,
              std::int64_t permits = 0)
      : service_{std::move(engine)}, spec_{service_->define(of, names, options, permits)} {}

  lock_handle(std::shared_ptr<service> engine, const kind& of, std::string_view name,
              const lock_options& options, std::int64_t permits = 0)
      : lock_handle{std::move(engine), of, std::span{&name, 1}, options, permits} {}

  lock_handle(lock_handle&&) noexcept = default;

  lock_handle& operator=(lock_handle&& other) noexcept {
    lock_handle taken{std::move(other)};
    service_.swap(taken.service_);
    spec_.swap(taken.spec_);
    return *this;
  }

  lock_handle(const lock_handle&) = delete;
  lock_handle& operator=(const lock_handle&) = delete;

  ~lock_handle() {
    if (spec_) {
      service_->forget(*spec_);
    }
  }

  [[nodiscard]] service& engine() const {
    if (!spec_) {
      throw error{errc::invalid_argument, "redlatch: the lock object has been moved from"};
    }
    return *service_;
  }

  [[nodiscard]] const spec_ptr& spec() const noexcept { return spec_; }

  [[nodiscard]] std::string_view name() const noexcept {
    return spec_ ? service_->name(*spec_) : std::string_view{};
  }

  [[nodiscard]] std::optional<lease> wrap(hold_ptr taken) const {
    if (!taken) {
      return std::nullopt;
    }
    return access::make<lease>(service_, std::move(taken));
  }

  [[nodiscard]] std::optional<lease> try_acquire(clock::duration patience,
                                                 const std::stop_token& stop = {},
                                                 keeper by = keeper::lease) const {
    return wrap(engine().acquire(spec_, patience, stop, by));
  }

  [[nodiscard]] lease acquire() const {
    return access::make<lease>(service_, engine().acquire(spec_, forever, {}, keeper::lease));
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): a wait with no deadline cannot give false.
  bool lock(clock::duration patience) const { return engine().lock(spec_, patience); }

  void unlock() const noexcept {
    if (spec_) {
      service_->unlock(*spec_);
    }
  }

  [[nodiscard]] bool held_by_this_thread() const noexcept {
    return spec_ && service_->held_by_this_thread(*spec_);
  }

 private:
  std::shared_ptr<service> service_;
  spec_ptr spec_;
};

}  // namespace redlatch::detail
