#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "faults/faults.hpp"
#include "faults/timeline.hpp"
#include "support/eventually.hpp"

namespace redlatch::faults {

/// One life of a deployment: a storm in which every fault strikes at least once, then calm.
class round {
 public:
  /// `gap` is the mean time between two faults of one list.
  round(const setup& on, std::uint64_t seed, std::chrono::milliseconds gap)
      : site_{on}, seed_{seed}, gap_{gap} {}

  /// Returns what happened. Call it once.
  history play() {
    history& past = site_.past;
    past.started = clock::now();
    {
      const std::jthread monitor{[this](const std::stop_token& stop) { note_stalls(stop); }};
      const std::jthread probe{[this](const std::stop_token& stop) { note_slow_servers(stop); }};
      guarded([&] { storm(); });
      past.calm = clock::now();
      if (!stopped_) {
        guarded([&] { calm(); });
      }
    }
    past.stalls.insert(past.stalls.end(), slow_servers_.begin(), slow_servers_.end());
    site_.workers.clear();
    site_.book.read_into(past);
    if (stopped_) {
      mishap_ += "\n" + timeline(past, past.calm);
    }
    return std::move(past);
  }

  /// Why the round could not go on, if it could not: a worker failed, or the servers never settled.
  [[nodiscard]] const std::string& mishap() const { return mishap_; }

 private:
  template <class Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const std::exception& failure) {
      if (!stopped_.exchange(true)) {
        mishap_ = failure.what();
      }
    }
  }

  void storm() {
    dice luck{seed_, 0};
    for (std::size_t index = 0; index < worker_count; ++index) {
      site_.start_worker(index, luck.draw());
    }
    test::wait_until("the workers have started", [&] {
      return all_workers([](const worker_desk& desk) { return desk.wall_clock != 0; });
    });
    masters_ = look_at_masters();
    masters_seen_ = clock::now();
    {
      const std::jthread workers{[&] { guarded([&] { deal(worker_faults(), 1, false); }); }};
      const std::jthread paths{[&] { guarded([&] { deal(network_faults(site_.on), 2, false); }); }};
      guarded([&] { deal(server_faults(site_.on), 3, true); });
    }
  }

  // Goes through a list in random order, again and again until every list has been through once.
  void deal(const std::vector<fault>& faults, std::uint64_t stream, bool on_servers) {
    dice luck{seed_, stream};
    for (bool first = true;; first = false) {
      for (const fault& each : luck.shuffled(faults)) {
        const auto over = [&] { return stopped_ || lists_open_ == 0; };
        if (test::eventually(over, luck.between(0ms, 2 * gap_))) {
          return;
        }
        if (on_servers) {
          settle(false);
        }
        if (each.does >= harm::restart && site_.on.runs_jobs()) {
          site_.copy_lists();  // The fault may erase them.
        }
        strike(each, luck, on_servers);
      }
      lists_open_ -= first ? 1 : 0;
    }
  }

  void strike(const fault& which, dice& luck, bool on_servers) {
    fault_record record{.from = clock::now(), .text = std::string{which.name}, .does = which.does};
    const int harms_a_server = on_servers && which.does != harm::none ? 1 : 0;
    server_harms_ += harms_a_server;
    guarded([&] {
      which.strike(site_, luck, record);
      if (on_servers) {
        settle(which.does == harm::failover);
      }
    });
    server_harms_ += harms_a_server;
    record.to = clock::now();
    if (which.does == harm::restart && site_.on.shape == topology::redlock) {
      // A node is distrusted until its uptime, in whole seconds, is surely past the ttl.
      record.to += site_.on.longest_ttl() + 2s;
    }
    site_.note(std::move(record));
  }

  void note_stalls(const std::stop_token& stop) {
    for (instant due = clock::now(); !stop.stop_requested();) {
      if (const instant now = clock::now(); now - due > 20ms) {
        site_.past.stalls.push_back({due, now, "the machine stalls", harm::outage});
      }
      due = clock::now() + 5ms;
      std::this_thread::sleep_for(5ms);
      // A thread that wakes goes first, and would not notice that the others wait for a processor.
      std::this_thread::yield();
      std::this_thread::yield();
    }
  }

  // A server can lack a processor, or wait for its disk, while this process runs well.
  void note_slow_servers(const std::stop_token& stop) {
    std::map<int, test::admin_connection> links;
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      for (const test::server& each : site_.servers.servers()) {
        const int harms = server_harms_;
        const instant asked = clock::now();
        try {
          if (!links.contains(each.port())) {
            links.emplace(each.port(), each.connect());
          }
          links.at(each.port()).call({"PING"});
        } catch (const std::runtime_error&) {
          links.erase(each.port());
        }
        // The time of a fault must not count twice.
        if (harms % 2 == 0 && harms == server_harms_ && clock::now() - asked > 50ms) {
          slow_servers_.push_back({asked, clock::now(), "a server stalls", harm::outage});
        }
      }
    }
  }

  std::vector<bool> look_at_masters() {
    std::vector<bool> masters;
    for (const test::server& each : site_.servers.servers()) {
      masters.push_back(each.up() && each.info("role") == "master");
    }
    return masters;
  }

  // On a starved machine, the Sentinels also replace masters that nobody has harmed.
  void settle(bool change_was_planned) {
    if (stopped_) {
      return;
    }
    const instant looked = clock::now();
    const std::vector<bool> before = look_at_masters();
    site_.servers.settle();
    const std::vector<bool> after = look_at_masters();
    if (before != after || (after != masters_ && !change_was_planned)) {
      site_.excuse_failover(masters_seen_, every_name);
      site_.note({masters_seen_, clock::now(), "unplanned failover", harm::failover});
    }
    masters_ = after;
    masters_seen_ = looked;
  }

  template <class Test>
  bool all_workers(Test test) {
    bool all = true;
    for (std::size_t index = 0; index < worker_count; ++index) {
      site_.require_healthy(index);
      all = all && test(site_.book.desk(index));
    }
    return all;
  }

  void calm() {
    history& past = site_.past;
    for (std::uint8_t worker = 0; worker < worker_count; ++worker) {
      for (std::uint8_t thread = 0; thread < std::uint8_t{thread_groups.size()}; ++thread) {
        for (const hold_kind kind : kinds_for(site_.on)) {
          past.expected.push_back({worker, thread, kind});
        }
      }
    }
    site_.book.stage() = phase::calm;
    const bool idle = test::eventually(
        [&] { return all_workers([](const worker_desk& desk) { return desk.idle.load(); }); },
        3 * test::patience);
    settle(false);
    if (!idle) {
      throw std::runtime_error{"the workers were still busy a minute after the faults stopped"};
    }
    if (site_.on.runs_jobs()) {
      site_.copy_lists();
    }
    const instant limit = clock::now() + test::patience;
    for (past.leftovers = leftovers(); !past.leftovers.empty() && clock::now() < limit;
         past.leftovers = leftovers()) {
      std::this_thread::sleep_for(500ms);
    }
    site_.book.stage() = phase::over;
    for (auto& [index, worker] : site_.workers) {
      if (worker.wait_for(test::patience) != 0) {
        throw std::runtime_error{"worker " + std::to_string(index) +
                                 " did not end cleanly: " + worker.errors()};
      }
    }
  }

  // A process that was killed releases nothing, and a failover can undo a release.
  bool is_admitted_orphan(const std::string& key) {
    const auto name = single_use_name::of_key(key);
    const auto is_its_process = [&](const auto& each) {
      return each.second.pid() == name->process;
    };
    const auto may_have_undone_it = [&](const fault_record& each) {
      return each.does == harm::failover && each.from - 3s < name->asked && name->asked < each.to;
    };
    return name && (std::ranges::none_of(site_.workers, is_its_process) ||
                    std::ranges::any_of(site_.past.faults, may_have_undone_it));
  }

  std::vector<std::string> leftovers() {
    std::vector<std::string> found;
    for (const test::server& each : site_.servers.servers()) {
      for (const std::string& key : each.keys()) {
        // Fence counters, receipts and records are meant to stay until they expire. A Cluster
        // replica will not say when that is.
        const auto is_a = [&](const char* role) {
          return key.find(std::string{"#redlatch:"} + role) != std::string::npos;
        };
        const bool may_stay =
            is_a("fence") || is_a("receipt") || is_a("record") || is_admitted_orphan(key);
        if (!key.ends_with(list_suffix) &&
            (!may_stay || each.try_call({"PTTL", key}).integer == -1)) {
          found.push_back("key " + key + " on " + each.address());
        }
      }
      for (const char* list : {"CHANNELS", "SHARDCHANNELS"}) {
        for (const std::string& channel : each.try_call({"PUBSUB", list}).texts()) {
          if (channel != "__sentinel__:hello") {
            found.push_back("subscription " + channel + " on " + each.address());
          }
        }
      }
    }
    return found;
  }

  rig site_;
  std::uint64_t seed_;
  std::chrono::milliseconds gap_;
  std::atomic<int> lists_open_ = 3;
  std::atomic<bool> stopped_ = false;
  std::atomic<int> server_harms_ = 0;  // Odd while a fault harms a server.
  std::vector<fault_record> slow_servers_;
  std::string mishap_;
  std::vector<bool> masters_;
  instant masters_seen_;
};

}  // namespace redlatch::faults
