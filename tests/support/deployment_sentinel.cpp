#include <algorithm>

#include "support/deployment.hpp"

namespace redlatch::test {

void deployment::start_sentinels() {
  const auto setting = [](const std::string& name, const std::string& value) {
    return "sentinel " + name + " " + master_name + " " + value;
  };
  const auto place = [](const server& node) { return "127.0.0.1 " + std::to_string(node.port()); };

  server_options watcher;
  watcher.mode = server_mode::sentinel;
  watcher.tls = common_.tls;
  watcher.password = options_.sentinel_password;
  watcher.config = {
      setting("monitor", place(servers_[0]) + " " + std::to_string((options_.sentinels / 2) + 1)),
      setting("down-after-milliseconds", std::to_string(options_.failure_timeout.count())),
      setting("failover-timeout", "3000"), setting("parallel-syncs", "16")};
  if (!options_.password.empty()) {
    watcher.config.push_back(setting("auth-pass", config_word(options_.password)));
  }
  for (std::size_t i = 1; i < servers_.size(); ++i) {
    watcher.config.push_back(setting("known-replica", place(servers_[i])));
  }
  for (int i = 0; i < options_.sentinels; ++i) {
    sentinels_.emplace_back(watcher);
  }

  // Left alone, they would introduce themselves to each other only after two seconds.
  for (const auto& sender : sentinels_) {
    const std::string hello = "127.0.0.1," + std::to_string(sender.port()) + "," +
                              sender.call({"SENTINEL", "MYID"}).text + ",0," + master_name +
                              ",127.0.0.1," + std::to_string(servers_[0].port()) + ",0";
    for (const auto& receiver : sentinels_) {
      if (&receiver != &sender) {
        receiver.call({"PUBLISH", "__sentinel__:hello", hello});
      }
    }
  }
}

server* deployment::sentinel_master() {
  server* agreed = nullptr;
  for (const server* sentinel : those_up(sentinels_)) {
    const auto address = sentinel->call({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", master_name});
    server* named = server_at(address.elements.at(1).text);
    if (agreed != nullptr && named != agreed) {
      return nullptr;
    }
    agreed = named;
  }
  return agreed;
}

bool deployment::sentinels_ready() {
  const auto count_healthy = [](const server& sentinel, const char* group,
                                const std::string& role) {
    const auto peers = sentinel.call({"SENTINEL", group, master_name}).elements;
    return std::ranges::count_if(peers, [&](const answer& peer) {
      // A Sentinel's last opinion of an earlier master lingers in its flags. The run id of a
      // replica is known once it has answered INFO.
      const std::string flags = peer.field("flags");
      return (flags == role || flags == role + ",master_down") && !peer.field("runid").empty();
    });
  };
  const auto watchers = those_up(sentinels_);
  return std::ranges::all_of(watchers, [&](const server* sentinel) {
    return sentinel->call({"SENTINEL", "MASTER", master_name}).field("flags") == "master" &&
           count_healthy(*sentinel, "REPLICAS", "slave") + 1 >= std::ssize(those_up(servers_)) &&
           count_healthy(*sentinel, "SENTINELS", "sentinel") + 1 >= std::ssize(watchers);
  });
}

std::string deployment::sentinel_logs() const {
  std::string logs;
  for (const server& sentinel : sentinels_) {
    logs += "\nThe Sentinel at " + sentinel.address() + " logged:\n" + sentinel.log();
  }
  return logs;
}

}  // namespace redlatch::test
