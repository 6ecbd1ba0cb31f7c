#include "faults/faults.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "support/eventually.hpp"

namespace redlatch::faults {
namespace {

using test::proxy;
using test::server;

/// Some faults end before a renewal is missed, and others outlast the short ttls. None lasts long
/// enough to cause an election.
void linger(dice& luck) { std::this_thread::sleep_for(luck.between(10ms, 650ms)); }

std::size_t pick_worker(dice& luck, fault_record& target) {
  const std::size_t index = luck.below(worker_count);
  target.text += " worker " + std::to_string(index);
  target.hits = just(index);
  return index;
}

void pause_worker(rig& site, dice& luck, fault_record& target) {
  test::process& worker = site.workers.at(pick_worker(luck, target));
  worker.pause();
  linger(luck);
  worker.resume();
}

void kill_worker(rig& site, dice& luck, fault_record& target) {
  const std::size_t index = pick_worker(luck, target);
  site.require_healthy(index);
  site.workers.at(index).kill();
  site.start_worker(index, luck.draw());
}

// The skew stays until the next one.
void skew_clock(rig& site, dice& luck, fault_record& target) {
  const std::size_t index = pick_worker(luck, target);
  worker_desk& desk = site.book.desk(index);
  const std::int64_t skew = luck.one_in(2) ? 3600 : -3600;
  desk.skew = desk.skew == skew ? -skew : skew;
  target.text += " by " + std::to_string(desk.skew) + " s";
  test::wait_until("the worker reads the skewed clock", [&] {
    site.require_healthy(index);
    return std::abs(desk.wall_clock - std::time(nullptr) - desk.skew) < 60;
  });
}

/// Harms some of the paths from workers to servers, so that workers disagree on who is reachable.
template <auto Harm>
void disturb(rig& site, dice& luck, fault_record& target) {
  const std::size_t first = luck.below(worker_count);
  const std::size_t count = 1 + luck.below(worker_count);
  std::vector<proxy*> paths;
  target.hits = 0;
  for (std::size_t step = 0; step < count; ++step) {
    const std::size_t worker = (first + step) % worker_count;
    std::vector<proxy>& own = site.proxies.at(worker);
    const std::size_t surely = luck.below(own.size());
    const bool all = luck.one_in(3);
    target.text += " worker " + std::to_string(worker) + " to";
    target.hits |= just(worker);
    for (std::size_t index = 0; index < own.size(); ++index) {
      if (all || index == surely || luck.one_in(3)) {
        target.text.append(" ").append(std::to_string(index));
        paths.push_back(&own[index]);
      }
    }
  }
  for (proxy* each : paths) {
    Harm(*each, luck);
  }
  linger(luck);
  for (proxy* each : paths) {
    each->heal();
  }
}

void delay_replies(proxy& path, dice& luck) { path.delay_replies(luck.between(1ms, 400ms)); }
void delay_requests(proxy& path, dice& luck) { path.delay_requests(luck.between(1ms, 600ms)); }
void drop_replies(proxy& path, dice& /*luck*/) { path.drop_replies(); }
void drop_all(proxy& path, dice& /*luck*/) { path.black_hole(); }
void refuse(proxy& path, dice& /*luck*/) { path.refuse(); }
void cut(proxy& path, dice& /*luck*/) { path.cut(); }

// Every command ends a line, and every TLS record names its version.
void cut_after_command(proxy& path, dice& /*luck*/) { path.cut_after("\r\n"); }
void cut_after_record(proxy& path, dice& /*luck*/) { path.cut_after("\x03\x03"); }

std::string label(rig& site, const server& node) {
  const auto& all = site.servers.servers();
  const auto found = std::ranges::find(all, node.port(), &server::port);
  return " server " + std::to_string(found - all.begin());
}

server& pick_master(rig& site, dice& luck, std::string& key) {
  key = luck.pick(site.past.names).key;
  return site.servers.master_of(key);
}

/// One server, more often a master; on Redlock, any minority.
std::vector<server*> pick_servers(rig& site, dice& luck, fault_record& target) {
  std::vector<server*> chosen;
  for (server& each : site.servers.servers()) {
    chosen.push_back(&each);
  }
  chosen = luck.shuffled(chosen);
  if (site.on.shape == topology::redlock) {
    chosen.resize(1 + luck.below((chosen.size() - 1) / 2));
  } else {
    std::string key;
    chosen = {luck.one_in(2) ? chosen.front() : &pick_master(site, luck, key)};
  }
  for (const server* each : chosen) {
    target.text += label(site, *each);
  }
  return chosen;
}

void pause_servers(rig& site, dice& luck, fault_record& target) {
  const auto chosen = pick_servers(site, luck, target);
  std::ranges::for_each(chosen, &server::freeze);
  linger(luck);
  std::ranges::for_each(chosen, &server::thaw);
}

void crash_servers(rig& site, dice& luck, fault_record& target) {
  const auto chosen = pick_servers(site, luck, target);
  std::ranges::for_each(chosen, &server::kill);
  std::this_thread::sleep_for(luck.between(0ms, 200ms));
  std::ranges::for_each(chosen, &server::restart_with_data);
}

void restart_empty(rig& site, dice& luck, fault_record& target) {
  const auto chosen = pick_servers(site, luck, target);
  const bool redlock = site.on.shape == topology::redlock;
  const name_set forgotten = redlock ? 0 : site.names_on(*chosen.front());
  const instant from = clock::now();
  std::ranges::for_each(chosen, &server::kill);
  // Replicas do not help: they copy the empty master.
  site.excuse(from, forgotten);
  std::ranges::for_each(chosen, &server::restart);
  if (redlock) {
    // These nodes count as faulty for as long as a hold that they forgot can last.
    std::this_thread::sleep_for(site.on.longest_ttl());
  }
}

void kill_connections(rig& site, dice& luck, fault_record& target) {
  for (const server* each : pick_servers(site, luck, target)) {
    each->call({"CLIENT", "KILL", "TYPE", "normal"});
  }
}

void kill_subscribers(rig& site, dice& /*luck*/, fault_record& /*target*/) {
  site.servers.call_all({"CLIENT", "KILL", "TYPE", "pubsub"});
}

void flush_scripts(rig& site, dice& /*luck*/, fault_record& /*target*/) {
  site.servers.call_all({"SCRIPT", "FLUSH"});
}

void pause_sentinel(rig& site, dice& luck, fault_record& /*target*/) {
  server& sentinel = luck.pick(site.servers.sentinels());
  sentinel.freeze();
  linger(luck);
  sentinel.thaw();
}

/// One change of master, from the choice of the old one until it is a replica.
class succession {
 public:
  succession(rig& site, dice& luck, fault_record& target)
      : site_{site}, old_master_{pick_master(site, luck, key_)} {
    target.text += label(site, old_master_);
  }

  [[nodiscard]] server& old_master() const { return old_master_; }

  /// Lets the old master acknowledge writes that no replica gets, and then stops it.
  void stop_ahead_of_replicas(dice& luck, void (server::*stop)()) {
    const auto replicas = site_.servers.replicas_of(old_master_);
    std::ranges::for_each(replicas, &server::freeze);
    old_master_.call({"CLIENT", "KILL", "TYPE", "replica"});
    std::this_thread::sleep_for(luck.between(50ms, 400ms));
    (old_master_.*stop)();
    excuse_since(clock::now());
    std::ranges::for_each(replicas, &server::thaw);
  }

  void promote() {
    heir_ = &site_.servers.failover(key_);
    if (site_.on.shape == topology::single) {
      site_.move_address_to(*heir_);
    }
  }

  void demote() {
    if (site_.on.shape != topology::cluster) {
      old_master_.call({"REPLICAOF", "127.0.0.1", std::to_string(heir_->port())});
      old_master_.call({"CONFIG", "REWRITE"});
    }
    test::wait_until("the old master steps down",
                     [&] { return old_master_.info("role") != "master"; });
  }

  void excuse_since(instant from) { site_.excuse_failover(from, names_); }

 private:
  rig& site_;
  std::string key_;
  server& old_master_;
  name_set names_ = site_.names_on(old_master_);
  server* heir_ = nullptr;
};

void fail_over_live(rig& site, dice& luck, fault_record& target) {
  succession change{site, luck, target};
  const instant from = clock::now();
  change.promote();
  linger(luck);
  change.demote();
  // Cluster stops the old master until its replica has caught up, so it loses nothing.
  if (site.on.shape != topology::cluster) {
    change.excuse_since(from);
  }
}

void fail_over_killed(rig& site, dice& luck, fault_record& target) {
  succession change{site, luck, target};
  change.stop_ahead_of_replicas(luck, &server::kill);
  change.promote();
  const instant back = clock::now();
  change.old_master().restart();
  change.demote();
  // A Cluster node refuses writes while it starts. Any other comes back as a second master.
  if (site.on.shape != topology::cluster) {
    change.excuse_since(back);
  }
}

void fail_over_paused(rig& site, dice& luck, fault_record& target) {
  succession change{site, luck, target};
  change.stop_ahead_of_replicas(luck, &server::freeze);
  change.promote();
  const instant back = clock::now();
  change.old_master().thaw();
  std::this_thread::sleep_for(luck.between(0ms, 200ms));
  change.demote();
  change.excuse_since(back);
}

void reshard(rig& site, dice& luck, fault_record& target) {
  const std::string& key = luck.pick(site.past.names).key;
  const server& heir = site.servers.begin_migration(key);
  target.text += " " + key + " to" + label(site, heir);
  linger(luck);
  // This parts the lock from its queue and its fence counter.
  site.servers.migrate_key(key, heir);
  linger(luck);
  site.servers.finish_migration(key, heir);
}

}  // namespace

std::vector<fault> worker_faults() {
  return {{"pause", pause_worker, harm::outage},
          {"kill", kill_worker},
          {"skew the clock of", skew_clock}};
}

std::vector<fault> network_faults(const setup& on) {
  return {{"delay replies", disturb<delay_replies>, harm::outage},
          {"delay requests", disturb<delay_requests>, harm::outage},
          {"drop replies", disturb<drop_replies>, harm::outage},
          {"drop everything", disturb<drop_all>, harm::outage},
          {"refuse connections", disturb<refuse>, harm::outage},
          {"cut", disturb<cut>},
          {"cut after a request", on.tls ? disturb<cut_after_record> : disturb<cut_after_command>}};
}

std::vector<fault> server_faults(const setup& on) {
  std::vector<fault> all{{"pause", pause_servers, harm::outage},
                         {"restart empty", restart_empty, harm::restart},
                         {"kill the connections of", kill_connections},
                         {"kill every subscriber", kill_subscribers},
                         {"flush scripts", flush_scripts}};
  if (on.replicas == 0) {
    all.push_back({"crash and recover", crash_servers, harm::restart});
  } else {
    all.push_back({"fail over from live", fail_over_live, harm::failover});
    all.push_back({"fail over from killed", fail_over_killed, harm::failover});
    all.push_back({"fail over from paused", fail_over_paused, harm::failover});
  }
  if (on.shape == topology::sentinel) {
    all.push_back({"pause a Sentinel", pause_sentinel});
  }
  if (on.shape == topology::cluster) {
    all.insert(all.end(), 2, {"reshard", reshard});
  }
  return all;
}

}  // namespace redlatch::faults
