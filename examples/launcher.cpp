// launcher DEPLOYMENT PROGRAM: runs an example on throwaway servers. Where the deployment can
// survive it, a server is killed when the example prints "halfway".

#include <csignal>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "example.hpp"
#include "support/deployment.hpp"
#include "support/eventually.hpp"
#include "support/process.hpp"

namespace {

using namespace redlatch::test;

volatile std::sig_atomic_t interrupted = 0;
extern "C" void interrupt(int /*signal*/) { interrupted = 1; }

deployment_options options_for(const std::string& name) {
  const std::map<std::string, deployment_options> known{
      {"single", {}},
      {"tls", {.tls = true}},
      {"replicas", {.replicas = 2}},
      {"sentinel", {.shape = topology::sentinel, .replicas = 1}},
      {"cluster", {.shape = topology::cluster, .replicas = 1}},
      {"redlock", {.shape = topology::redlock, .masters = 5}}};
  if (!known.contains(name)) {
    throw std::runtime_error{"unknown deployment " + name};
  }
  return known.at(name);
}

void kill_a_server(deployment& servers) {
  std::vector<std::string> keys;
  wait_until("the example holds a lock", [&] {
    keys = servers.keys();
    return !keys.empty();
  });
  server& victim = servers.master_of(keys.front());
  victim.kill();
  example::say("  the server " + victim.address() + " is killed");
  if (servers.options().shape != topology::redlock) {
    example::say("  its replica " + servers.failover(keys.front()).address() + " has taken over");
    // The new master grants nothing until it has a replica of its own.
    victim.restart();
    servers.settle();
  }
}

bool launch(const std::string& name, const std::string& program) {
  deployment servers{options_for(name)};
  // A lock survives a failover only if whichever replica is promoted has it: so, all of them.
  const int replicas = servers.options().replicas;
  const auto url = servers.url(replicas > 0 ? "min_replicas=" + std::to_string(replicas) : "");
  example::say("On " + url);

  auto child = process::spawn({program, url});
  bool kill_pending = servers.options().shape != topology::single;
  std::size_t shown = 0;
  for (bool running = true; running && interrupted == 0;) {
    running = !child.wait_for(std::chrono::milliseconds{5});
    const std::string output = child.output();
    std::cout << output.substr(std::exchange(shown, output.size())) << std::flush;
    if (kill_pending && output.find("halfway") != std::string::npos) {
      kill_pending = false;
      kill_a_server(servers);
    }
  }
  std::cerr << child.errors();
  return interrupted == 0 && child.wait() == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: launcher DEPLOYMENT PROGRAM\n";
    return 2;
  }
  // Lets the destructors remove the servers' directories.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    static_cast<void>(std::signal(number, interrupt));
  }
  return example::status_of([&] { return launch(argv[1], argv[2]); });
}
