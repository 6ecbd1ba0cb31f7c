#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/inspect_reply.hpp>
#include <redlatch/detail/lock/lock_core.hpp>
#include <redlatch/detail/store/inspection.hpp>

namespace redlatch::detail {

/// The operator's calls: looking at locks, and breaking them. They block, and are documented on
/// `basic_client`.
class inspector {
 public:
  explicit inspector(parts& engine) : engine_{engine}, core_{engine.core} {}

  lock_info inspect(std::string_view name) {
    const std::string key = checked_key(core_.options.key_prefix, name);
    const sighting seen = std::move(look({&key, 1}).front());
    if (seen.is_other_type()) {
      core_.raise(key, {errc::wrong_type, "the key holds something that is not a lock"});
    }
    return seen.describe(name);
  }

  std::vector<lock_info> list(std::string_view prefix) {
    std::map<std::string, lock_info> found;
    scan(prefix, [&](const std::string& key, const sighting& seen) {
      lock_info info = seen.describe(core_.name_of(key));
      if (info.kind != lock_kind::none && info.kind != lock_kind::foreign) {
        found.insert_or_assign(key, std::move(info));
      }
    });
    std::vector<lock_info> locks;
    locks.reserve(found.size());
    for (auto& [key, info] : found) {
      locks.push_back(std::move(info));
    }
    return locks;
  }

  bool force_unlock(std::string_view name) {
    return force(checked_key(core_.options.key_prefix, name), "any");
  }

  std::vector<std::string> sweep(std::string_view prefix, sweep_mode mode) {
    if (prefix.empty()) {
      reject("sweep needs a prefix, so that it never ranges over a whole database by mistake");
    }
    std::vector<std::string> names;
    scan(prefix, [&](const std::string& key, const sighting& seen) {
      if (seen.is_stuck() && (mode == sweep_mode::report || force(key, "stuck"))) {
        names.emplace_back(core_.name_of(key));
      }
    });
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

 private:
  void require_scripts(std::string_view key) const {
    if (!core_.options.scripting) {
      core_.raise(key, {errc::unsupported, "this call needs scripts, but scripting is false"});
    }
  }

  // Runs calls side by side, and gives each ballot that a majority answered to `hear`.
  template <class Make, class Hear>
  void ask(std::span<const std::string> keys, node_set nodes, Make make, Hear hear) {
    std::size_t open = keys.size();
    std::optional<std::pair<std::size_t, failure>> trouble;
    engine_.await([&](auto done) {
      for (std::size_t index = 0; index < keys.size(); ++index) {
        const auto decided = [&, done, index](const ballot& votes) {
          if (votes.count().heard()) {
            hear(index, votes);
          } else {
            trouble = {index, votes.why()};
          }
          if (--open == 0) {
            done();
          }
        };
        ballot::start(core_, {.question = make(keys[index]),
                              .deadline = core_.io_deadline(),
                              .wait = hearing::complete,
                              .nodes = nodes,
                              .on_decision = decided});
      }
    });
    if (trouble) {
      core_.raise(keys[trouble->first], trouble->second);
    }
  }

  std::vector<sighting> look(std::span<const std::string> keys) {
    require_scripts(keys.front());
    std::vector<sighting> seen(keys.size());
    const auto make = [this](const std::string& key) {
      if (inspect_.sha.empty()) {
        inspect_ = calls::compile(kinds::inspect_source());
      }
      return core_.make.on_lock(inspect_, key);
    };
    ask(keys, 0, make,
        [&](std::size_t index, const ballot& votes) { seen[index] = sighting{votes}; });
    return seen;
  }

  bool force(const std::string& key, const char* which) {
    require_scripts(key);
    const auto make = [&](const std::string& /*key*/) {
      if (force_.sha.empty()) {
        force_ = calls::compile(kinds::force_source(core_.sharded));
      }
      call question = core_.make.on_lock(force_, key);
      question.words.emplace_back(which);
      question.repeatable = false;  // A second run could break the next holder's lock.
      return question;
    };
    bool removed = false;
    ask({&key, 1}, 0, make,
        [&](std::size_t, const ballot& votes) { removed = votes.count().yes > 0; });
    return removed;
  }

  // Advances the cursor, and returns the keys that may be locks under `start`.
  std::vector<std::string> scan_page(std::size_t node, int slot, const std::string& start,
                                     std::string& cursor) {
    std::vector<std::string> keys;
    const auto make = [&](const std::string& /*key*/) {
      return call{.words = {"SCAN", cursor, "MATCH", prefix_pattern(start), "COUNT", "500"},
                  .slot = slot};
    };
    const auto read = [&](const vote& page) {
      const auto& halves = page.answer.elements;
      cursor = halves.size() == 2 ? halves[0].text : "0";
      for (std::size_t index = 0; halves.size() == 2 && index < halves[1].elements.size();
           ++index) {
        const std::string& key = halves[1].elements[index].text;
        if (key.starts_with(start) && !contains(key, companion_mark)) {
          keys.push_back(key);
        }
      }
    };
    ask({&start, 1}, only(node), make,
        [&](std::size_t, const ballot& votes) { votes.for_each_vote(read); });
    return keys;
  }

  std::vector<int> shards_of(std::size_t node, const std::string& start) {
    if (core_.sharded) {
      std::string cursor = "0";
      scan_page(node, -1, start, cursor);  // The slot map comes with the first request.
    }
    const auto held = core_.loop.lock();
    return core_.loop.nodes()[node]->shards();
  }

  template <class Visit>
  void scan_node(std::size_t node, const std::string& start, Visit& visit) {
    for (const int slot : shards_of(node, start)) {
      std::string cursor = "0";
      do {
        const auto keys = scan_page(node, slot, start, cursor);
        const auto seen = keys.empty() ? std::vector<sighting>{} : look(keys);
        for (std::size_t index = 0; index < keys.size(); ++index) {
          visit(keys[index], seen[index]);
        }
      } while (cursor != "0");
    }
  }

  // A key may be visited more than once.
  template <class Visit>
  void scan(std::string_view prefix, Visit visit) {
    const std::string start = core_.options.key_prefix + std::string{prefix};
    require_scripts(start);
    tally down{core_.size()};
    for (std::size_t node = 0; node < core_.size(); ++node) {
      try {
        scan_node(node, start, visit);
      } catch (const error& thrown) {
        ++down.no;
        if (thrown.code() != errc::unavailable || down.refused()) {
          throw;
        }
      }
    }
  }

  parts& engine_;
  context& core_;
  script inspect_;
  script force_;
};

}  // namespace redlatch::detail
