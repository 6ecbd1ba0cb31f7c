// The Lua, as luacheck sees it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include <redlatch/detail/store/scripts.hpp>

#include "support/files.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;

/// A script with a name that is fit for a file.
struct named_script {
  std::string name;
  std::string source;
};

/// Every script in every variant.
std::vector<named_script> all_scripts() {
  using namespace detail;
  std::vector<named_script> all;
  for (std::size_t name = 0; name < script_names.size(); ++name) {
    for (std::size_t variant = 0; variant < 2 * storage_count; ++variant) {
      const auto stored_as = static_cast<storage>(variant / 2);
      const auto which = static_cast<script_name>(name);
      const bool any_storage =
          which != script_name::acquire_all && which != script_name::release_batch &&
          which != script_name::inspect && which != script_name::force_unlock &&
          which != script_name::find_receipt && which != script_name::claim &&
          which != script_name::renew_record && which != script_name::forget &&
          which != script_name::check;
      if (any_storage || stored_as == storage::string_key) {
        const bool distributed = variant % 2 == 1;
        all.push_back({concatenate({script_names[name], "_", std::to_string(variant)}),
                       script_source(which, {stored_as, distributed, distributed})});
      }
    }
  }
  return all;
}

/// Checks scripts with the names that Redis gives them.
run_result luacheck(const std::vector<named_script>& scripts) {
  const temp_dir folder;
  for (const auto& script : scripts) {
    write_file(folder.file(script.name + ".lua"), script.source);
  }
  // A script is made of shared files, so it may leave a name unused (2xx) or replace a default
  // (311).
  return run_program({"luacheck",       folder.path(), "--no-config", "--no-color",
                      "--quiet",        "--codes",     "--std",       "lua51",
                      "--read-globals", "redis",       "KEYS",        "ARGV",
                      "--not-globals",  "io",          "os",          "print",
                      "require",        "--ignore",    "2..",         "311"});
}

std::vector<std::string> lua_files() {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{INCLUDE_DIR}) {
    if (entry.path().extension() == ".lua") {
      paths.push_back(entry.path());
    }
  }
  return paths;
}

TEST(lua, every_script_passes_luacheck_as_it_is_sent) {
  const auto scripts = all_scripts();
  const auto result = luacheck(scripts);
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
  EXPECT_THAT(result.output, HasSubstr(" in " + std::to_string(scripts.size()) + " files"));
}

TEST(lua, the_check_finds_an_undefined_name_and_a_new_global) {
  EXPECT_THAT(luacheck({{"reads", "return missing"}}).output, HasSubstr("W113"));
  EXPECT_THAT(luacheck({{"writes", "leaked = 1"}}).output, HasSubstr("W111"));
}

TEST(lua, every_file_parses_alone) {
  auto command = lua_files();
  ASSERT_FALSE(command.empty());
  command.insert(command.begin(), "luacheck");
  command.insert(command.end(), {"--no-config", "--no-color", "--quiet", "--only", "011"});
  const auto result = run_program(command);
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
}

TEST(lua, every_file_is_part_of_a_checked_script) {
  const auto scripts = all_scripts();
  for (const auto& path : lua_files()) {
    const std::string code = detail::without_comments(read_file(path));
    const auto has_code = [&](const auto& script) {
      return script.source.find(code) != std::string::npos;
    };
    EXPECT_TRUE(std::ranges::any_of(scripts, has_code)) << path;
  }
}

}  // namespace
}  // namespace redlatch::test
