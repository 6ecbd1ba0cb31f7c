#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "faults/journal.hpp"
#include "faults/plan.hpp"
#include "support/deployment.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"

namespace redlatch::faults {

/// What one round runs on: the servers, the workers, and a proxy from each worker to each server.
/// One thread at a time may use the servers, and one the workers.
class rig {
 public:
  explicit rig(const setup& chosen) : on{chosen}, servers{options_for(chosen)} {
    past.names = names_for(on);
    for (std::size_t worker = 0; worker < worker_count; ++worker) {
      std::size_t next = 0;
      for (auto* group : {&servers.servers(), &servers.sentinels()}) {
        for (const test::server& each : *group) {
          worker_desk::route& route = book.desk(worker).routes.at(next++);
          route.port = each.port();
          route.via = proxies.at(worker).emplace_back(each.port()).port();
        }
      }
    }
  }

  /// Starts a worker, in the place of any earlier one.
  void start_worker(std::size_t index, std::uint64_t seed) {
    workers.insert_or_assign(
        index, test::process::spawn({REDLATCH_FAULT_WORKER, std::string{on.name}, servers.url(),
                                     journal_path(), std::to_string(index), std::to_string(seed)}));
  }

  /// Throws if a worker has ended or complained, as it does of an error that no fault explains.
  void require_healthy(std::size_t index) {
    test::process& worker = workers.at(index);
    if (!worker.running() || !worker.errors().empty()) {
      throw std::runtime_error{"worker " + std::to_string(index) + " failed: " + worker.errors()};
    }
  }

  /// Moves the address in the URL to another server, as a virtual address or a DNS name is moved.
  /// Open connections stay where they are.
  void move_address_to(const test::server& master) {
    for (std::size_t index = 0; index < servers.servers().size(); ++index) {
      if (&servers.servers()[index] != &master) {
        continue;
      }
      for (std::size_t worker = 0; worker < worker_count; ++worker) {
        book.desk(worker).routes.front().via = proxies.at(worker)[index].port();
      }
    }
  }

  /// The names that a server is the master of.
  name_set names_on(const test::server& master) {
    if (on.shape != topology::cluster) {
      return &servers.master_of() == &master ? every_name : 0;
    }
    name_set names = 0;
    for (std::size_t name = 0; name < past.names.size(); ++name) {
      const bool moved =
          master.try_call({"EXISTS", past.names[name].key}).text.starts_with("MOVED");
      names |= moved ? 0 : just(name);
    }
    return names;
  }

  /// Copies the jobs' lists from their masters.
  void copy_lists() {
    for (const std::size_t group : job_groups) {
      for (const job which : {job::sale, job::once, job::tick}) {
        list_copy copy{.list = list_of(which, group), .from = clock::now()};
        const std::string key = job_name(copy.list) + list_suffix;
        for (const std::string& text :
             servers.master_of(key).call({"LRANGE", key, "0", "-1"}).texts()) {
          copy.entries.push_back({std::stoll(text), std::stoll(text.substr(text.find(' ')))});
        }
        copy.to = clock::now();
        past.copies.push_back(std::move(copy));
      }
    }
  }

  /// Says that writes to these names until now may be lost whatever the client does.
  void excuse(instant from, name_set names) { past.lapses.push_back({from, clock::now(), names}); }

  /// The same for a failover, which `min_replicas` must survive.
  void excuse_failover(instant from, name_set names) {
    if (!on.min_replicas) {
      excuse(from, names);
    }
  }

  /// Any thread may call this.
  void note(fault_record fault) {
    const std::scoped_lock guard{notes_mutex_};
    past.faults.push_back(std::move(fault));
  }

 private:
  static test::deployment_options options_for(const setup& on) {
    test::deployment_options options{
        .shape = on.shape, .masters = on.masters, .replicas = on.replicas, .tls = on.tls};
    if (on.replicas == 0) {
      // A server writes this file before it answers, so SIGKILL loses nothing that it acknowledged.
      options.config = {"appendonly yes", "appendfsync no"};
    }
    if (on.shape == topology::cluster) {
      // The runner orders every failover: one in the middle of resharding would strand the slot.
      options.config = {"cluster-replica-no-failover yes"};
    }
    return options;
  }

  [[nodiscard]] std::string journal_path() const { return directory_.file("journal"); }

  test::temp_dir directory_;
  std::mutex notes_mutex_;

 public:
  const setup& on;
  test::deployment servers;
  journal book{journal_path()};
  /// For each worker: to the data servers, then to the Sentinels.
  std::array<std::vector<test::proxy>, worker_count> proxies;
  std::map<std::size_t, test::process> workers;
  history past;
};

}  // namespace redlatch::faults
