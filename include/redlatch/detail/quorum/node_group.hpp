#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/option_checks.hpp>
#include <redlatch/detail/os/random.hpp>
#include <redlatch/detail/quorum/node_health.hpp>
#include <redlatch/detail/runtime/io_driver.hpp>
#include <redlatch/detail/store/script_store.hpp>
#include <redlatch/detail/util/redis_error.hpp>

namespace redlatch::detail {

/// What all of an engine's parts share: the options, the nodes and the loop.
class context {
 public:
  context(node_list nodes, client_options given, reactor::clock_source time)
      : options{std::move(given)},
        sharded{std::ranges::any_of(nodes, [](auto& each) { return each->sharded(); })},
        records{describe(nodes)},
        loop{std::move(nodes), time},
        make{{options.owner.empty() ? this_process() : options.owner, to_text(random.draw<uuid>()),
              is_quorum(), sharded, options.scripting}},
        longest_ttl{options.longest_ttl} {
    for (const node_record& each : records) {
      address.append(address.empty() ? "" : ",").append(each.address);
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return records.size(); }
  [[nodiscard]] bool is_quorum() const noexcept { return size() > 1; }
  [[nodiscard]] node_set everyone() const noexcept { return only(size()) - 1; }
  [[nodiscard]] clock::time_point now() const noexcept { return loop.now(); }
  [[nodiscard]] clock::time_point io_deadline() const noexcept {
    return now() + options.io_timeout;
  }

  /// Whether enough nodes have ever answered that the URL cannot be mistyped.
  [[nodiscard]] bool ever_reached() const noexcept {
    tally count{size()};
    for (const node_record& each : records) {
      count.yes += each.ever_answered ? 1 : 0;
    }
    return count.heard();
  }

  [[nodiscard]] std::string_view name_of(std::string_view key) const noexcept {
    return key.substr(options.key_prefix.size());
  }

  [[noreturn]] void raise(std::string_view key, const failure& why) const {
    throw error{why.code, about(name_of(key), address) + why.text};
  }

  hold_ptr new_hold(spec_ptr spec) {
    auto fresh = std::make_shared<hold>();
    fresh->id = random.draw<uuid>();
    longest_ttl = std::max<clock::duration>(longest_ttl, spec->ttl);
    fresh->spec = std::move(spec);
    return fresh;
  }

  const client_options options;
  const bool sharded;
  std::vector<node_record> records;
  std::string address;
  entropy random;
  reactor loop;
  calls make;
  /// How long after its restart a node may be hiding a holder.
  clock::duration longest_ttl;
  /// Owns the ballots that are open, so that those which never close end with the engine.
  std::list<std::shared_ptr<void>> ballots;

 private:
  static std::string this_process() {
    std::array<char, 128> host{};
    ::gethostname(host.data(), host.size() - 1);
    return std::string{host.data()} + ':' + std::to_string(::getpid());
  }

  static std::vector<node_record> describe(const node_list& nodes) {
    if (nodes.empty() || nodes.size() > max_nodes) {
      reject("a client needs from 1 to " + std::to_string(max_nodes) + " nodes, not " +
             std::to_string(nodes.size()));
    }
    std::vector<node_record> known;
    for (const auto& each : nodes) {
      std::string name = each->address();
      if (name.empty()) {
        name = "connection " + std::to_string(known.size() + 1);
      }
      if (std::ranges::any_of(known, [&](auto& other) { return other.address == name; })) {
        reject("the server " + name + " is named twice; Redlock needs independent servers");
      }
      if (nodes.size() > 1 && each->sharded()) {
        reject("the Cluster " + name + " cannot be a node of Redlock");
      }
      known.push_back({.address = std::move(name)});
    }
    return known;
  }
};

}  // namespace redlatch::detail
