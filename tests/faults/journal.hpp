#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <string>

#include "faults/history.hpp"
#include "support/files.hpp"

namespace redlatch::faults {

inline constexpr std::size_t worker_count = 3;

enum class phase { storm, calm, over };

/// What the runner and one worker tell each other.
struct worker_desk {
  /// The worker's connections to `port` go to `via`.
  struct route {
    std::atomic<int> port;
    std::atomic<int> via;
  };

  std::array<route, 16> routes;
  /// Seconds to add to the worker's wall clock, and the Unix time that the worker last read.
  std::atomic<std::int64_t> skew;
  std::atomic<std::int64_t> wall_clock;
  /// Set once the worker has done its last holds.
  std::atomic<bool> idle;
};

/// A file that every process of a round maps. It has no lock and no buffer, so a process that is
/// killed or paused at any instruction blocks nobody and loses nothing that it had recorded.
class journal {
 public:
  /// Opens the file, or makes an empty one.
  explicit journal(const std::string& path) {
    const test::descriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    test::check_errno(file && ::ftruncate(file.get(), sizeof(content)) == 0, path.c_str());
    void* mapped =
        ::mmap(nullptr, sizeof(content), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    test::check_errno(mapped != MAP_FAILED, "mmap");
    shared_ = static_cast<content*>(mapped);
  }
  journal(const journal&) = delete;
  journal& operator=(const journal&) = delete;
  ~journal() { ::munmap(shared_, sizeof(content)); }

  std::atomic<phase>& stage() { return shared_->stage; }
  worker_desk& desk(std::size_t worker) { return shared_->desks.at(worker); }

  /// Adds a hold, which counts as never valid until it has a `promised` end.
  hold_record& add_hold(const hold_record& fresh) {
    const std::uint32_t index = shared_->count++;
    if (index >= capacity) {
      throw std::runtime_error{"the journal is full"};
    }
    return shared_->holds[index] = fresh;
  }

  void add_wait(const wait_record& wait) { shared_->waits.at(shared_->wait_count++) = wait; }

  /// Adds a job's call, and gives it its number unless it has one.
  job_record& add_job(job_record fresh) {
    const std::uint32_t index = shared_->job_count++;
    fresh.made.call = fresh.made.call != 0 ? fresh.made.call : index + 1;
    return shared_->jobs.at(index) = fresh;
  }

  /// The store keeps a counter for each name, and turns away any fence below the largest that it
  /// has seen. This reads the counter of the hold's first name, and replaces it if given a value.
  std::optional<std::uint32_t> visit_store(const hold_record& visitor,
                                           std::optional<std::uint32_t> value = {}) {
    auto& cell = shared_->store.at(static_cast<std::size_t>(std::countr_zero(visitor.names)));
    const auto number = static_cast<std::uint32_t>(&visitor - shared_->holds.data()) + 1;
    for (store_cell seen = cell.load();;) {
      if (seen.last_visitor != 0 && shared_->holds[seen.last_visitor - 1].fence > visitor.fence) {
        return std::nullopt;
      }
      if (cell.compare_exchange_weak(seen, {number, value.value_or(seen.value)})) {
        return seen.value;
      }
    }
  }

  /// Copies the records and the store's counters. Nobody may be recording.
  void read_into(history& past) const {
    past.holds.assign(shared_->holds.begin(),
                      shared_->holds.begin() + std::min(shared_->count.load(), capacity));
    // A worker that is killed in the middle of writing a record leaves it without an end.
    std::ranges::copy_if(
        shared_->waits, std::back_inserter(past.waits),
        [](const wait_record& each) { return each.behind != 0 && each.from < each.to; });
    past.jobs.assign(shared_->jobs.begin(), shared_->jobs.begin() + shared_->job_count.load());
    for (std::size_t name = 0; name < past.names.size(); ++name) {
      past.names[name].stored = shared_->store.at(name).load().value;
    }
  }

 private:
  static constexpr std::uint32_t capacity = 1U << 21U;

  // It names the visitor in place of its fence, so as to fit in one atomic word.
  struct alignas(8) store_cell {
    std::uint32_t last_visitor;
    std::uint32_t value;
  };
  static_assert(std::atomic<store_cell>::is_always_lock_free);

  struct content {
    std::atomic<phase> stage;
    std::array<worker_desk, worker_count> desks;
    std::array<std::atomic<store_cell>, most_names> store;
    std::atomic<std::uint32_t> count;
    std::array<hold_record, capacity> holds;
    std::atomic<std::uint32_t> wait_count;
    std::array<wait_record, 1U << 16U> waits;
    std::atomic<std::uint32_t> job_count;
    std::array<job_record, 1U << 18U> jobs;
  };

  content* shared_ = nullptr;
};

/// Records one hold as its holder sees it. A `Lease` has `remaining()` and `fence()`.
class witness {
 public:
  /// `since` is for a hold that took over from another with no gap.
  template <class Lease>
  witness(journal& book, taker by, name_set names, instant asked, const Lease& held,
          instant since = clock::now())
      : book_{book},
        record_{book.add_hold({.by = by, .names = names, .asked = asked, .begin = since})} {
    look(held);
  }

  [[nodiscard]] const hold_record& record() const { return record_; }

  /// Records what the lease promises now, and returns whether it is valid.
  template <class Lease>
  bool look(const Lease& held) {
    // The clock is read first, so that a pause in between can only shorten the promise.
    const instant now = clock::now();
    const clock::duration left = held.remaining();
    if (left <= clock::duration::zero()) {
      note_loss();
    } else if (record_.lost) {
      record_.revived = true;
    } else {
      std::atomic_signal_fence(std::memory_order_release);
      record_.promised = std::max(record_.promised, now + left);
    }
    return !record_.lost;
  }

  /// Says that nothing renews the lease.
  void note_fixed() { record_.renewed = false; }

  /// For a loss that the lease reported in another way.
  void note_loss() {
    record_.lost = true;
    finish();
  }

  /// Gets the fence, and reads the store with it.
  template <class Lease>
  void begin_update(const Lease& held) {
    const std::uint64_t fence = held.fence();
    record_.fenced_at = clock::now();
    std::atomic_signal_fence(std::memory_order_release);
    record_.fence = fence;
    read_ = book_.visit_store(record_);
    record_.refused_by_store = !read_;
  }

  /// Writes back one more than it read, valid or not, as a holder that was paused would.
  void commit_update() {
    if (read_) {
      const std::uint32_t next = *read_ + 1;
      record_.refused_by_store = !book_.visit_store(record_, next);
      record_.wrote = record_.refused_by_store ? 0 : next;
    }
  }

  /// Ends the valid time. It must come before the release.
  void finish() { record_.ended = std::min(record_.ended, clock::now()); }

 private:
  journal& book_;
  hold_record& record_;
  std::optional<std::uint32_t> read_;
};

}  // namespace redlatch::faults
