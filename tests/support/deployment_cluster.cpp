#include <algorithm>
#include <set>
#include <sstream>

#include "support/deployment.hpp"
#include "support/eventually.hpp"

namespace redlatch::test {
namespace {

constexpr std::size_t slot_count = 16384;

std::string id_of(const server& node) { return node.call({"CLUSTER", "MYID"}).text; }

/// The configuration epoch of the node with this ID, as `observer` knows it.
std::string epoch_of(const std::string& id, const server& observer) {
  std::istringstream lines{observer.call({"CLUSTER", "NODES"}).text};
  std::string field;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields{line};
    for (int column = 0; column < 7 && line.starts_with(id); ++column) {
      fields >> field;
    }
  }
  return field;
}

/// The port of the master in an entry of `CLUSTER SLOTS`.
const std::string& master_port(const answer& range) {
  return range.elements.at(2).elements.at(1).text;
}

}  // namespace

void deployment::form_cluster() {
  const auto master_count = static_cast<std::size_t>(options_.masters);
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    // Distinct epochs spare the nodes the rounds of gossip that would make them so.
    servers_[i].call({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(i + 1)});
  }
  for (std::size_t i = 0; i < master_count; ++i) {
    words command{"CLUSTER", "ADDSLOTS"};
    for (auto slot = slot_count * i / master_count; slot < slot_count * (i + 1) / master_count;
         ++slot) {
      command.push_back(std::to_string(slot));
    }
    servers_[i].call(command);
  }
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      servers_[i].call({"CLUSTER", "MEET", "127.0.0.1", std::to_string(servers_[j].port())});
    }
  }
  for (std::size_t i = master_count; i < servers_.size(); ++i) {
    const words command{"CLUSTER", "REPLICATE", id_of(servers_[i % master_count])};
    wait_until("a replica knows its master",
               [&] { return !servers_[i].try_call(command).is_error(); });
  }
}

bool deployment::cluster_ready() {
  std::set<std::string> views;
  const auto nodes = those_up(servers_);
  for (const server* node : nodes) {
    if (node->call({"CLUSTER", "INFO"}).field("cluster_state") != "ok") {
      return false;
    }
    std::string view;
    std::set<const server*> listed;
    for (const auto& range : node->call({"CLUSTER", "SLOTS"}).elements) {
      const server* master = server_at(master_port(range));
      if (master == nullptr || !master->up()) {
        return false;
      }
      view += range.elements[0].text + "=" + master->address() + " ";
      for (std::size_t i = 2; i < range.elements.size(); ++i) {
        listed.insert(server_at(range.elements[i].elements.at(1).text));
      }
    }
    if (!std::ranges::all_of(nodes, [&](const server* other) { return listed.contains(other); })) {
      return false;
    }
    views.insert(view);
  }
  return views.size() == 1;
}

std::string deployment::slot_of(const std::string& key) {
  return those_up(servers_).at(0)->call({"CLUSTER", "KEYSLOT", key}).text;
}

server* deployment::cluster_master(const std::string& key) {
  const long long slot = std::stoll(slot_of(key));
  std::set<server*> named;
  for (const server* node : those_up(servers_)) {
    for (const auto& range : node->call({"CLUSTER", "SLOTS"}).elements) {
      if (range.elements.at(0).integer <= slot && slot <= range.elements.at(1).integer) {
        named.insert(server_at(master_port(range)));
      }
    }
  }
  return named.size() == 1 ? *named.begin() : nullptr;
}

server& deployment::begin_migration(const std::string& key) {
  const server& source = master_of(key);
  auto others = masters();
  std::erase(others, &source);
  server& target = *others.at(0);
  target.call({"CLUSTER", "SETSLOT", slot_of(key), "IMPORTING", id_of(source)});
  source.call({"CLUSTER", "SETSLOT", slot_of(key), "MIGRATING", id_of(target)});
  return target;
}

void deployment::migrate(const server& source, const words& keys, const server& target) const {
  words command{"MIGRATE", "127.0.0.1", std::to_string(target.port()), "", "0", "5000"};
  if (!options_.password.empty()) {
    command.insert(command.end(), {"AUTH", options_.password});
  }
  command.emplace_back("KEYS");
  command.insert(command.end(), keys.begin(), keys.end());
  source.call(command);
}

void deployment::migrate_key(const std::string& key, const server& target) {
  migrate(master_of(key), {key}, target);
}

void deployment::migrate_slot_keys(const std::string& key, const server& target) {
  const server& source = master_of(key);
  const words list{"CLUSTER", "GETKEYSINSLOT", slot_of(key), "1000"};
  for (auto left = source.call(list).texts(); !left.empty(); left = source.call(list).texts()) {
    migrate(source, left, target);
  }
}

void deployment::finish_migration(const std::string& key, const server& target) {
  migrate_slot_keys(key, target);
  const words command{"CLUSTER", "SETSLOT", slot_of(key), "NODE", id_of(target)};
  target.call(command);  // First, or the source and the target would each point at the other.
  for (const server* master : masters()) {
    master->call(command);
  }
  // A node that has not heard of the target's new epoch could give itself the same one in the next
  // migration. Gossip would then undo that migration.
  const std::string id = id_of(target);
  wait_until("every node knows the slot's new master and its epoch", [&] {
    const std::string epoch = epoch_of(id, target);
    return std::ranges::all_of(those_up(servers_),
                               [&](const server* node) { return epoch_of(id, *node) == epoch; }) &&
           cluster_master(key) == &target;
  });
}

}  // namespace redlatch::test
