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

/// Checks scripts with the names that Redis gives them.
run_result luacheck(const std::vector<detail::named_script>& scripts) {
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
  const auto scripts = detail::all_scripts();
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
  const auto scripts = detail::all_scripts();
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
