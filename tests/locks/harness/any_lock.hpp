#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <ostream>
#include <stop_token>
#include <string>

#include <redlatch/inspection.hpp>
#include <redlatch/lease.hpp>
#include <redlatch/options.hpp>
#include <redlatch/statistics.hpp>

namespace redlatch::test {

/// Each way to hold a name. `permit` is a semaphore of one, `multi` takes a second name too, and
/// `stripe` is one of four.
enum class kind { mutex, recursive, fair, reader, writer, permit, multi, stripe, redisson };

inline constexpr std::array every_kind{kind::mutex,  kind::recursive, kind::fair,
                                       kind::reader, kind::writer,    kind::permit,
                                       kind::multi,  kind::stripe,    kind::redisson};

inline std::string name_of(kind of) {
  constexpr std::array names{"mutex",  "recursive", "fair",   "reader",  "writer",
                             "permit", "multi",     "stripe", "redisson"};
  return names.at(static_cast<std::size_t>(of));
}

inline std::ostream& operator<<(std::ostream& out, kind of) { return out << name_of(of); }

/// What `kind::multi` takes besides `name`.
inline std::string second_name(const std::string& name) { return name + "+1"; }

/// The kind that a holder of `of` keeps out.
constexpr kind rival_of(kind of) { return of == kind::reader ? kind::writer : of; }
constexpr bool has_fences(kind of) { return of != kind::reader && of != kind::permit; }
constexpr bool is_lockable(kind of) { return of != kind::permit; }
/// Whether its waiters stand in a queue on the server.
constexpr bool has_queue(kind of) { return of != kind::redisson; }

/// The calls that all kinds share, so that a test of them is compiled once.
class any_lock {
 public:
  any_lock() = default;
  any_lock(const any_lock&) = delete;
  any_lock& operator=(const any_lock&) = delete;
  virtual ~any_lock() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  virtual lease acquire() = 0;
  virtual std::optional<lease> acquire(const std::stop_token& stop) = 0;
  virtual std::optional<lease> try_acquire() = 0;
  virtual std::optional<lease> try_acquire_for(std::chrono::milliseconds timeout,
                                               const std::stop_token& stop) = 0;

  /// These need a kind that `is_lockable`.
  virtual void lock() = 0;
  virtual bool try_lock() = 0;
  virtual bool try_lock_for(std::chrono::milliseconds timeout) = 0;
  virtual bool try_lock_until(std::chrono::system_clock::time_point deadline) = 0;
  virtual void unlock() = 0;
  virtual bool held_by_this_thread() = 0;
};

using lock_ptr = std::unique_ptr<any_lock>;

/// A client over any connection.
class any_client {
 public:
  any_client() = default;
  any_client(const any_client&) = delete;
  any_client& operator=(const any_client&) = delete;
  virtual ~any_client() = default;

  [[nodiscard]] lock_ptr make(kind of, const std::string& name,
                              const lock_options& options = {}) const {
    return define(of, name, options);
  }
  [[nodiscard]] virtual statistics stats() const = 0;
  [[nodiscard]] virtual lock_info inspect(const std::string& name) const = 0;

 private:
  [[nodiscard]] virtual lock_ptr define(kind of, const std::string& name,
                                        const lock_options& options) const = 0;
};

}  // namespace redlatch::test
