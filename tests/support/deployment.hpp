#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/server.hpp"

namespace redlatch::test {

enum class topology { single, sentinel, cluster, redlock };

struct deployment_options {
  topology shape = topology::single;
  /// Of Cluster and Redlock. The others have one.
  int masters = 3;
  /// For each master. Sentinel gets at least one.
  int replicas = 0;
  int sentinels = 3;
  bool tls = false;
  /// Of the data servers.
  std::string password{};
  /// Of the Sentinels. `url()` does not hold it.
  std::string sentinel_password{};
  /// More configuration lines for the data servers.
  std::vector<std::string> config{};
  /// How long Sentinel and Cluster let a server be silent before they replace it.
  std::chrono::milliseconds failure_timeout{1500};
};

/// Real servers, arranged in one of the ways that Redis is deployed, and ready for use:
///
///     deployment secure{{.tls = true}};
///     deployment replicated{{.replicas = 2}};
///     deployment watched{{.shape = topology::sentinel, .replicas = 2}};
///     deployment sharded{{.shape = topology::cluster, .replicas = 1}};
///     deployment five{{.shape = topology::redlock, .masters = 5}};
///
/// A Cluster takes over two seconds to start, as its masters refuse writes for that long. Servers
/// that are not `up()` are never asked anything. Failures throw `std::runtime_error`.
class deployment {
 public:
  /// The name under which the Sentinels know the master.
  static constexpr const char* master_name = "primary";

  explicit deployment(deployment_options options = {});

  [[nodiscard]] const deployment_options& options() const { return options_; }
  /// A URL with what a client needs to get in, and with `query`, such as `"min_replicas=1"`.
  /// For `topology::single` it names the first server.
  [[nodiscard]] std::string url(const std::string& query = {}) const;
  /// The same through other addresses, such as those of proxies.
  [[nodiscard]] std::string url_through(const std::vector<std::string>& addresses,
                                        const std::string& query = {}) const;
  /// The authority behind the servers' certificates. Empty without TLS.
  [[nodiscard]] std::string ca_file() const;

  /// The data servers: first those that started as masters, then the replicas.
  std::deque<server>& servers() { return servers_; }
  std::deque<server>& sentinels() { return sentinels_; }
  /// The servers that are up and are masters now.
  std::vector<server*> masters();
  /// Those of them that keep `key`: all of them on Redlock, otherwise at most one.
  std::vector<server*> masters_of(const std::string& key);
  /// The first of these, once there is one.
  server& master_of(const std::string& key = {});
  /// The servers that are up and follow `master`.
  std::vector<server*> replicas_of(const server& master);

  /// Runs a command on each master of `key`.
  std::vector<answer> call_on(const std::string& key, const words& command);
  /// Runs a command on every data server that is up.
  void call_all(const words& command);
  /// The keys on all masters, sorted, each one once.
  std::vector<std::string> keys(const std::string& pattern = "*");

  /// Promotes a replica of the master of `key`, which may be up or not, and returns it once the
  /// change is announced. Under Sentinel a live old master goes on taking writes for about ten
  /// seconds, or until `settle()`. `topology::single` promotes the first replica that is up and
  /// tells no other server before `settle()`.
  server& failover(const std::string& key = {});
  /// Waits until the servers that are up agree on the masters, and every replica is in sync.
  /// Outside Cluster it makes stray masters follow the real one.
  void settle();

  /// Cluster: marks the slot of `key` as moving to another master, and returns that one.
  server& begin_migration(const std::string& key);
  /// Cluster: moves one key of a migrating slot, or all of them.
  void migrate_key(const std::string& key, const server& target);
  void migrate_slot_keys(const std::string& key, const server& target);
  /// Cluster: moves the remaining keys and gives the slot to `target`.
  void finish_migration(const std::string& key, const server& target);

 private:
  static std::vector<server*> those_up(std::deque<server>& group);
  static bool is_master(const server& node) { return node.info("role") == "master"; }
  /// Polls through the dropped connections that come with a change of roles.
  void wait_through_errors(const std::string& what, const std::function<bool()>& predicate) const;
  server* server_at(const std::string& port);
  /// The master of `key` as the deployment announces it, even if it is down. Null if undecided.
  server* announced_master(const std::string& key);
  bool replicas_in_sync();
  void follow(const server& master);
  void promote(const server& old_master);

  void start_sentinels();
  server* sentinel_master();
  bool sentinels_ready();
  /// Only these say why a failover was put off or given up.
  [[nodiscard]] std::string sentinel_logs() const;

  void form_cluster();
  std::string slot_of(const std::string& key);
  server* cluster_master(const std::string& key);
  bool cluster_ready();
  void migrate(const server& source, const words& keys, const server& target) const;

  deployment_options options_;
  std::unique_ptr<authority> authority_;
  server_options common_;
  std::deque<server> servers_;
  std::deque<server> sentinels_;
  server* chosen_master_ = nullptr;  // Where nobody else decides.
  /// When each server last took over in `failover`.
  std::map<const server*, std::chrono::steady_clock::time_point> elected_at_;
};

/// Whether a client listens to the announcements of this Sentinel.
inline bool has_listener(const server& sentinel) {
  return sentinel.call({"CLIENT", "LIST"}).text.find(" sub=1 ") != std::string::npos;
}

}  // namespace redlatch::test
