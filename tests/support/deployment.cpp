#include "support/deployment.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <thread>

#include "support/eventually.hpp"

namespace redlatch::test {

deployment::deployment(deployment_options options) : options_{std::move(options)} {
  const topology shape = options_.shape;
  if (shape == topology::single || shape == topology::sentinel) {
    options_.masters = 1;
  }
  if (shape == topology::sentinel) {
    options_.replicas = std::max(options_.replicas, 1);
  }
  if (options_.tls) {
    authority_ = std::make_unique<authority>();
    common_.tls = authority_->issue();
  }
  common_.password = options_.password;
  if (shape == topology::cluster) {
    common_.mode = server_mode::cluster;
    common_.config = {"cluster-node-timeout " + std::to_string(options_.failure_timeout.count()),
                      "cluster-replica-validity-factor 0", "cluster-allow-replica-migration no",
                      // A replica that has received nothing is not listed in the slot map.
                      "repl-ping-replica-period 1"};
  }
  common_.config.insert(common_.config.end(), options_.config.begin(), options_.config.end());

  for (int i = 0; i < options_.masters * (1 + options_.replicas); ++i) {
    server_options own = common_;
    if (i >= options_.masters && shape != topology::cluster) {
      const server& master = servers_[static_cast<std::size_t>(i % options_.masters)];
      own.config.push_back("replicaof 127.0.0.1 " + std::to_string(master.port()));
    }
    servers_.emplace_back(std::move(own));
  }
  chosen_master_ = &servers_.front();

  if (shape == topology::cluster) {
    form_cluster();
  } else if (shape == topology::sentinel) {
    // Sentinels look at a replica only every ten seconds, so it must be in sync at their first.
    wait_until("the replicas are in sync", [&] { return replicas_in_sync(); });
    start_sentinels();
  }
  settle();
}

std::string deployment::url(const std::string& query) const {
  const bool watched = options_.shape == topology::sentinel;
  const auto count = static_cast<std::size_t>(watched ? options_.sentinels : options_.masters);
  std::vector<std::string> addresses(count);
  for (std::size_t i = 0; i < count; ++i) {
    addresses[i] = (watched ? sentinels_ : servers_)[i].address();
  }
  return url_through(addresses, query);
}

std::string deployment::url_through(const std::vector<std::string>& addresses,
                                    const std::string& query) const {
  std::string hosts;
  for (const auto& address : addresses) {
    hosts += (hosts.empty() ? "" : ",") + address;
  }
  switch (options_.shape) {
    case topology::sentinel:
      return url_for(common_, "+sentinel", hosts + "/" + master_name, query);
    case topology::cluster:
      return url_for(common_, "+cluster", hosts, query);
    case topology::redlock:
      return url_for(common_, "+redlock", hosts, query);
    case topology::single:
      break;
  }
  return url_for(common_, "", hosts, query);
}

void deployment::wait_through_errors(const std::string& what,
                                     const std::function<bool()>& predicate) const {
  std::string last_error;
  const auto holds = [&] {
    try {
      return predicate();
    } catch (const std::runtime_error& failure) {
      last_error = std::string{"; the last error was: "} + failure.what();
      return false;
    }
  };
  // A Sentinel that was starved of CPU distrusts itself for 30 seconds.
  if (!eventually(holds, 3 * patience)) {
    throw std::runtime_error{"gave up waiting until " + what + last_error + sentinel_logs()};
  }
}

std::string deployment::ca_file() const { return authority_ ? authority_->ca_file() : ""; }

std::vector<server*> deployment::those_up(std::deque<server>& group) {
  std::vector<server*> found;
  for (auto& node : group) {
    if (node.up()) {
      found.push_back(&node);
    }
  }
  return found;
}

server* deployment::server_at(const std::string& port) {
  for (auto& node : servers_) {
    if (port == std::to_string(node.port()) || port == std::to_string(node.plain_port())) {
      return &node;
    }
  }
  return nullptr;
}

server* deployment::announced_master(const std::string& key) {
  if (options_.shape == topology::cluster) {
    return cluster_master(key);
  }
  return options_.shape == topology::sentinel ? sentinel_master() : chosen_master_;
}

std::vector<server*> deployment::masters() {
  if (options_.shape == topology::single || options_.shape == topology::sentinel) {
    return masters_of({});
  }
  auto found = those_up(servers_);
  std::erase_if(found, [](const server* node) { return !is_master(*node); });
  return found;
}

std::vector<server*> deployment::masters_of(const std::string& key) {
  if (options_.shape == topology::redlock) {
    return masters();
  }
  server* master = announced_master(key);
  return master != nullptr && master->up() ? std::vector{master} : std::vector<server*>{};
}

server& deployment::master_of(const std::string& key) {
  std::vector<server*> found;
  wait_through_errors("the key has a master", [&] {
    found = masters_of(key);
    return !found.empty();
  });
  return *found.front();
}

std::vector<server*> deployment::replicas_of(const server& master) {
  auto found = those_up(servers_);
  std::erase_if(
      found, [&](const server* node) { return server_at(node->info("master_port")) != &master; });
  return found;
}

std::vector<answer> deployment::call_on(const std::string& key, const words& command) {
  const bool every_master = options_.shape == topology::redlock;
  std::vector<answer> answers;
  for (const server* master : every_master ? masters() : std::vector{&master_of(key)}) {
    answers.push_back(master->call(command));
  }
  return answers;
}

void deployment::call_all(const words& command) {
  for (const server* node : those_up(servers_)) {
    node->call(command);
  }
}

std::vector<std::string> deployment::keys(const std::string& pattern) {
  std::set<std::string> found;
  for (const server* master : masters()) {
    const auto own = master->keys(pattern);
    found.insert(own.begin(), own.end());
  }
  return {found.begin(), found.end()};
}

bool deployment::replicas_in_sync() {
  return std::ranges::all_of(those_up(servers_), [&](const server* node) {
    const answer state = node->call({"INFO", "replication"});
    const server* master = server_at(state.field("master_port"));
    return master == nullptr || !master->up() || state.field("master_link_status") == "up";
  });
}

void deployment::follow(const server& master) {
  for (const server* node : those_up(servers_)) {
    if (node != &master && server_at(node->info("master_port")) != &master) {
      node->call({"REPLICAOF", "127.0.0.1", std::to_string(master.port())});
      node->call({"CONFIG", "REWRITE"});
    }
  }
}

void deployment::settle() {
  wait_through_errors("the deployment has settled", [&] {
    if (options_.shape == topology::cluster) {
      return cluster_ready() && replicas_in_sync();
    }
    if (options_.shape != topology::redlock) {
      const server* master = announced_master({});
      if (master == nullptr || !master->up() || !is_master(*master)) {
        return false;
      }
      follow(*master);
    }
    return replicas_in_sync() && sentinels_ready();
  });
}

void deployment::promote(const server& old_master) {
  const auto replicas = replicas_of(old_master);
  if (replicas.empty() || options_.shape == topology::redlock) {
    throw std::runtime_error{old_master.address() + " has no replica to promote"};
  }
  if (options_.shape == topology::sentinel) {
    // Two failovers at once could promote two replicas, so a dead master is left to the Sentinels.
    if (old_master.up()) {
      those_up(sentinels_).at(0)->call({"SENTINEL", "FAILOVER", master_name});
    }
  } else if (options_.shape == topology::cluster) {
    words command{"CLUSTER", "FAILOVER"};
    if (!old_master.up()) {
      command.emplace_back("FORCE");
    }
    // Until its last election has timed out, Redis 7.0 counts the votes of that one again. The
    // replica would then be master in an old epoch, which no other node accepts.
    if (const auto elected = elected_at_.find(replicas.front()); elected != elected_at_.end()) {
      const auto timeout = std::max(2 * options_.failure_timeout, std::chrono::milliseconds{2000});
      std::this_thread::sleep_until(elected->second + timeout);
    }
    replicas.front()->call(command);
  } else {
    chosen_master_ = replicas.front();
    chosen_master_->call({"REPLICAOF", "NO", "ONE"});
    chosen_master_->call({"CONFIG", "REWRITE"});
  }
}

server& deployment::failover(const std::string& key) {
  server* old_master = nullptr;
  wait_through_errors("the master is known", [&] {
    old_master = announced_master(key);
    return old_master != nullptr;
  });
  server* master = nullptr;
  auto next_request = std::chrono::steady_clock::now();
  wait_through_errors("a replica has taken over", [&] {
    master = announced_master(key);
    // A failover that finds no majority in time is dropped without notice.
    if (master == old_master && std::chrono::steady_clock::now() >= next_request) {
      promote(*old_master);
      next_request = std::chrono::steady_clock::now() + std::chrono::seconds{6};
    }
    return master != nullptr && master != old_master;
  });
  elected_at_[master] = std::chrono::steady_clock::now();
  return *master;
}

}  // namespace redlatch::test
