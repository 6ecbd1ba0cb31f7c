#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include <redlatch/detail/testing/hash_commands.hpp>
#include <redlatch/detail/testing/key_commands.hpp>
#include <redlatch/detail/testing/list_commands.hpp>
#include <redlatch/detail/testing/sorted_set_commands.hpp>
#include <redlatch/detail/testing/string_commands.hpp>

namespace redlatch::detail::testing {

/// The commands that work on keys, by their names in lower case.
inline const auto& commands_by_name() {
  static const auto by_name = [] {
    using spec_span = std::span<const command_spec>;
    std::unordered_map<std::string_view, const command_spec*> all;
    for (const spec_span table : {spec_span{key_commands::table}, spec_span{string_commands::table},
                                  spec_span{hash_commands::table}, spec_span{list_commands::table},
                                  spec_span{sorted_set_commands::table}}) {
      for (const command_spec& each : table) {
        all.emplace(each.name, &each);
      }
    }
    return all;
  }();
  return by_name;
}

/// The command of that name, in any case, or null.
inline const command_spec* find_command(const std::string& name) {
  const auto& by_name = commands_by_name();
  const auto found = by_name.find(lower_case(name));
  return found != by_name.end() ? found->second : nullptr;
}

/// The error for a command that the in-memory server lacks, though Redis may have it.
inline std::string unknown_command(const std::string& name) {
  return "ERR unknown command '" + name.substr(0, 128) +
         "': redlatch's in-memory server knows only the everyday commands on strings, counters, "
         "hashes, lists and sorted sets";
}

}  // namespace redlatch::detail::testing
