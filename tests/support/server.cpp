#include "support/server.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <mutex>
#include <sstream>
#include <stdexcept>

#include "support/eventually.hpp"
#include "support/net.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

/// Writes every byte that is not plainly harmless as `escape` and two hexadecimal digits.
std::string escaped(const std::string& text, const char* escape) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_') {
      result += c;
    } else {
      result.append(escape).append({digits[byte / 16U], digits[byte % 16U]});
    }
  }
  return result;
}

/// Sums the calls of each command that `wanted` accepts. A subcommand counts for its command.
template <class Predicate>
long long sum_calls(const answer& statistics, Predicate wanted) {
  constexpr std::string_view prefix = "cmdstat_";
  long long sum = 0;
  std::istringstream lines{statistics.text};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix) &&
        wanted(line.substr(prefix.size(), line.find_first_of("|:") - prefix.size()))) {
      sum += std::stoll(line.substr(line.find('=') + 1));
    }
  }
  return sum;
}

}  // namespace

std::string config_word(const std::string& text) { return '"' + escaped(text, "\\x") + '"'; }

std::string url_for(const server_options& options, const std::string& suffix,
                    const std::string& rest, const std::string& query) {
  std::string url = (options.tls ? "rediss" : "redis") + suffix + "://";
  if (!options.password.empty()) {
    url.append(":").append(escaped(options.password, "%")).append("@");
  }
  url += rest;
  if (options.tls) {
    url += "?ca_file=" + escaped(options.tls->ca_file, "%");
  }
  if (!query.empty()) {
    url += (options.tls ? "&" : "?") + query;
  }
  return url;
}

struct server::state {
  explicit state(server_options given)
      : options{std::move(given)}, port{options.mode == server_mode::cluster} {}

  server_options options;
  temp_dir directory;
  reserved_port port;
  std::optional<reserved_port> side_port;
  pid_t owner = ::getpid();
  std::atomic<bool> up = false;

  std::mutex child_mutex;
  std::unique_ptr<process> child;
  std::mutex admin_mutex;
  std::unique_ptr<admin_connection> admin;

  [[nodiscard]] int plain_port() const { return side_port ? side_port->number() : port.number(); }

  [[nodiscard]] std::string config() const {
    std::ostringstream out;
    out << "port " << plain_port() << "\nbind 127.0.0.1" << (options.ipv6 ? " ::1" : "") << "\ndir "
        << config_word(directory.path()) << '\n';
    if (options.mode != server_mode::sentinel) {
      // After a diskless sync the master sends nothing until the replica's next ACK, a second on.
      out << "save \"\"\nrepl-diskless-sync no\n";
    }
    if (options.mode == server_mode::cluster) {
      out << "cluster-enabled yes\n";
    }
    if (options.unix_socket) {
      out << "unixsocket " << config_word(directory.file("socket")) << '\n';
    }
    if (!options.password.empty()) {
      out << "requirepass " << config_word(options.password) << "\nmasterauth "
          << config_word(options.password) << '\n';
    }
    if (options.tls) {
      out << "tls-port " << port.number() << "\ntls-cert-file "
          << config_word(options.tls->cert_file) << "\ntls-key-file "
          << config_word(options.tls->key_file) << "\ntls-ca-cert-file "
          << config_word(options.tls->ca_file) << "\ntls-auth-clients no\ntls-replication yes\n"
          << (options.mode == server_mode::cluster ? "tls-cluster yes\n" : "");
    }
    for (const auto& line : options.config) {
      out << line << '\n';
    }
    return out.str();
  }

  [[nodiscard]] admin_connection connect() const {
    admin_connection connection{plain_port()};
    if (!options.password.empty()) {
      connection.call({"AUTH", options.password});
    }
    return connection;
  }

  [[nodiscard]] bool answers() const {
    try {
      return !connect().call({"PING"}).text.starts_with("LOADING");
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  void start(bool keep_data) {
    const std::scoped_lock guard{child_mutex};
    up = false;
    child.reset();
    if (!keep_data) {
      run_program({"rm", "-rf", directory.file("dump.rdb"), directory.file("appendonly.aof"),
                   directory.file("appendonlydir")});
    }
    words argv{environment("REDLATCH_SERVER", "redis-server"), directory.file("server.conf")};
    if (options.mode == server_mode::sentinel) {
      argv.emplace_back("--sentinel");
    }
    child = std::make_unique<process>(process::spawn(argv));
    if (!eventually([&] { return !child->running() || answers(); }) || !child->running()) {
      throw std::runtime_error{argv[0] + " did not start:\n" + child->output() + child->errors()};
    }
    up = true;
  }
};

server::server(server_options options) : state_{std::make_unique<state>(std::move(options))} {
  if (state_->options.tls) {
    state_->side_port.emplace();
  }
  write_file(state_->directory.file("server.conf"), state_->config());
  state_->start(true);
}

server::server(server&& other) noexcept = default;
server& server::operator=(server&& other) noexcept = default;
server::~server() = default;

int server::port() const { return state_->port.number(); }
int server::plain_port() const { return state_->plain_port(); }
std::string server::address() const { return state_->port.address(); }
std::string server::socket_path() const { return state_->directory.file("socket"); }
bool server::up() const { return state_->up; }
admin_connection server::connect() const { return state_->connect(); }

std::string server::url(const std::string& query) const {
  return url_for(state_->options, "", address(), query);
}

std::string server::log() const {
  const std::scoped_lock guard{state_->child_mutex};
  return state_->child->output();
}

void server::freeze() {
  const std::scoped_lock guard{state_->child_mutex};
  state_->up = false;
  state_->child->pause();
}

void server::thaw() {
  const std::scoped_lock guard{state_->child_mutex};
  state_->child->resume();
  state_->up = state_->child->running();
}

void server::kill() {
  const std::scoped_lock guard{state_->child_mutex};
  state_->up = false;
  state_->child->kill();
}

void server::restart() { state_->start(false); }

void server::restart_with_data() {
  if (up() && state_->options.mode != server_mode::sentinel) {
    wait_until("the server has saved", [&] { return !try_call({"SAVE"}).is_error(); });
  }
  state_->start(true);
}

answer server::try_call(const words& command) const {
  if (::getpid() != state_->owner) {
    return connect().call(command);  // A forked child must leave its parent's connection alone.
  }
  const std::scoped_lock guard{state_->admin_mutex};
  // It is put back only after a success: a connection that timed out may still get the reply.
  auto admin = std::move(state_->admin);
  if (!admin || admin->readable()) {
    admin = std::make_unique<admin_connection>(connect());
  }
  answer result = admin->call(command);
  state_->admin = std::move(admin);
  return result;
}

answer server::call(const words& command) const {
  answer result = try_call(command);
  if (result.is_error()) {
    throw std::runtime_error{command.at(0) + " on " + address() + ": " + result.text};
  }
  return result;
}

std::vector<std::string> server::keys(const std::string& pattern) const {
  auto found = call({"KEYS", pattern}).texts();
  std::ranges::sort(found);
  return found;
}

std::string server::info(const std::string& field) const { return call({"INFO"}).field(field); }

long long server::calls(const std::string& command) const {
  return sum_calls(call({"INFO", "commandstats"}), [&](const std::string& name) {
    return ::strcasecmp(name.c_str(), command.c_str()) == 0;
  });
}

long long server::total_calls() const {
  return sum_calls(call({"INFO", "commandstats"}),
                   [](const std::string& name) { return name != "info" && name != "config"; });
}

void server::reset_calls() const { call({"CONFIG", "RESETSTAT"}); }

}  // namespace redlatch::test
