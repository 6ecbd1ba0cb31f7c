#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <sstream>
#include <string>

#include "support/deployment.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* include_flag = "-I" SOURCE_DIR "/include";
constexpr const char* success = "locked and released\n";

words operator+(words first, const words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

words split(const std::string& text, char separator = ' ') {
  words parts;
  std::istringstream stream{text};
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty() && part != "\n") {
      parts.push_back(part);
    }
  }
  return parts;
}

/// The output of a program that has to succeed.
std::string must(const words& argv, const words& environment = {}) {
  const auto result = run_program(argv, {.environment = environment});
  if (result.status != 0) {
    throw std::runtime_error{argv[0] + " failed:\n" + result.output + result.errors};
  }
  return result.output;
}

struct package : testing::Test {
  temp_dir scratch;
  std::string prefix = scratch.file("moved");

  static words configure(const std::string& source, const std::string& build) {
    const std::string compiler = "CXX=" COMPILER;
    const std::string flags = "CXXFLAGS=" COMPILER_FLAGS;
    const std::string linker_flags = "LDFLAGS=" LINKER_FLAGS;
    const std::string prefixes = "CMAKE_PREFIX_PATH=" PREFIXES;
    return {"env", compiler,  flags, linker_flags, prefixes, CMAKE_PROGRAM,
            "-G",  GENERATOR, "-S",  source,       "-B",     build};
  }

  /// Options under which CMake finds no header and no library.
  [[nodiscard]] words bare_machine() const {
    return {"-DCMAKE_FIND_ROOT_PATH=" + scratch.file("nothing"),
            "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"};
  }

  /// Installs with no build step, moves the result to `prefix` and deletes the build directory.
  void install(const words& options = {}) const {
    const auto build = scratch.file("library");
    must(configure(SOURCE_DIR, build) + options);
    must({CMAKE_PROGRAM, "--install", build, "--prefix", scratch.file("installed")});
    EXPECT_EQ(must({"find", build, "-name", "*.o"}), "");
    std::filesystem::remove_all(build);
    std::filesystem::rename(scratch.file("installed"), prefix);
  }

  [[nodiscard]] words consumer(const std::string& way, const std::string& use) const {
    return configure(SOURCE_DIR "/tests/package/consumer", scratch.file("build")) +
           words{"-DWAY=" + way, "-DUSE=" + use, "-Dredlatch_ROOT=" + prefix};
  }

  void build() const { must({CMAKE_PROGRAM, "--build", scratch.file("build"), "-j1"}); }

  /// The consumer's program that links this target.
  [[nodiscard]] std::string app(const std::string& target) const {
    return scratch.file("build/with_" + target);
  }

  /// Why a configuration from nothing fails. Empty if it succeeds.
  [[nodiscard]] std::string refusal(const words& command) const {
    std::filesystem::remove_all(scratch.file("build"));
    const auto result = run_program(command);
    return result.status == 0 ? "" : "failed: " + result.errors;
  }

  /// Builds the consumer's programs for these targets, from a git repository of the work tree.
  void fetch_without_tls(const std::string& targets) const {
    const auto repository = scratch.file("repository");
    const words isolated{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_DIR", "GIT_INDEX_FILE"};
    const words git{
        "git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@invalid"};
    must({"git", "init", "--initial-branch=main", repository}, isolated);
    for (const std::string part : {"CMakeLists.txt", "cmake", "include"}) {
      must({"cp", "-r", SOURCE_DIR "/" + part, repository});
    }
    must(git + words{"add", "."}, isolated);
    must(git + words{"commit", "-m", "The work tree"}, isolated);
    must(consumer("FetchContent", targets) +
             words{"-DFROM=file://" + repository, "-DREDLATCH_TLS=OFF"},
         isolated);
    build();
  }

  void expect_works_with_tls(const std::string& target) const {
    EXPECT_EQ(must({app(target), deployment{{.tls = true}}.url()}), success);
    EXPECT_THAT(must({"ldd", app(target)}), Not(HasSubstr("lua")));
  }

  void expect_works_without_tls(const std::string& target) const {
    EXPECT_EQ(must({app(target), server{}.url()}), success);
    EXPECT_THAT(must({app(target), deployment{{.tls = true}}.url()}), HasSubstr("REDLATCH_TLS"));
    EXPECT_THAT(must({"ldd", app(target)}), Not(HasSubstr("libssl")));
  }

  void expect_core_works() const {
    EXPECT_EQ(run_program({app("core")}).status, 0);
    EXPECT_THAT(must({"ldd", app("core")}), Not(ContainsRegex("hiredis|lua|ssl")));
  }

  void expect_testing_works() const { EXPECT_EQ(must({app("testing")}), "locked and lost\n"); }
};

TEST_F(package, find_package_works_from_a_moved_prefix) {
  install({"-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON"});
  EXPECT_EQ(run_program({"grep", "-rlF", SOURCE_DIR "/", prefix + "/share"}).output, "");
  EXPECT_THAT(run_program(consumer("find_package", "redlatch") + words{"-DVERSION=99"}).errors,
              HasSubstr("version: " VERSION));
  must(consumer("find_package", "redlatch") + words{"-DVERSION=" VERSION});
  must(consumer("find_package", "compiled;testing") + words{"-DVERSION=0.1"});
  build();
  expect_works_with_tls("compiled");
  expect_testing_works();
}

TEST_F(package, fetch_content_works_and_tls_can_be_left_out) {
  fetch_without_tls("redlatch");
  expect_works_without_tls("redlatch");
}

TEST_F(package, pkg_config_gives_working_flags) {
  install();
  std::string path = "PKG_CONFIG_PATH=" + prefix + "/share/pkgconfig";
  for (const auto& other : split(PREFIXES, ':')) {
    path += ":" + other + "/lib/pkgconfig";
  }
  EXPECT_EQ(must({"pkg-config", "--modversion", "redlatch"}, {path}), VERSION "\n");
  auto flags = must({"pkg-config", "--cflags", "--libs", "redlatch"}, {path});
  flags.pop_back();
  const std::string sources = SOURCE_DIR "/tests/package/consumer/";
  const auto program = scratch.file("app");
  must(words{COMPILER, "-std=c++20", "-DWHOLE_LIBRARY", sources + "main.cpp",
             sources + "second.cpp", "-o", program} +
       split(flags) + split(COMPILER_FLAGS) + split(LINKER_FLAGS));
  EXPECT_EQ(must({program, deployment{{.tls = true}}.url()}), success);
}

TEST_F(package, installed_core_needs_no_hiredis) {
  install();
  must(consumer("find_package", "core") + bare_machine());
  build();
  expect_core_works();
}

TEST_F(package, a_missing_library_stops_only_the_targets_that_need_it) {
  install();
  // To CMake, an empty path is one that has been looked for already.
  const words no_lua{"-DREDLATCH_LUA_LIBRARY:FILEPATH="};
  const words no_openssl{"-DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON"};
  const words needs_tls = no_openssl + words{"-DREDLATCH_TLS=ON"};
  for (const char* way : {"find_package", "add_subdirectory"}) {
    SCOPED_TRACE(way);
    const auto with = [&](const std::string& targets, const words& machine) {
      return refusal(consumer(way, targets) + machine + words{"-DFROM=" SOURCE_DIR});
    };
    EXPECT_EQ(with("core", bare_machine()), "");
    EXPECT_THAT(with("redlatch", bare_machine()), HasSubstr("install-hiredis"));
    EXPECT_THAT(with("compiled", bare_machine()), HasSubstr("install-hiredis"));
    EXPECT_EQ(with("redlatch;compiled;core", no_lua + no_openssl), "");
    EXPECT_THAT(with("testing", no_lua), HasSubstr("install-Lua"));
    EXPECT_EQ(with("core;testing", needs_tls), "");
    EXPECT_THAT(with("compiled", needs_tls), HasSubstr("install-OpenSSL"));
  }
}

TEST_F(package, the_main_header_includes_neither_asio_nor_lua) {
  const std::string program = SOURCE_DIR "/tests/package/consumer/main.cpp";
  const std::string included =
      must(words{COMPILER, "-std=c++20", "-M", include_flag, program} + split(COMPILER_FLAGS));
  EXPECT_THAT(included, HasSubstr("redlatch/mutex.hpp"));
  EXPECT_THAT(included, Not(ContainsRegex("/asio[./]|/boost/|/lua\\.h")));
}

TEST_F(package, an_unknown_system_gets_no_guessed_clock) {
  const std::string header = SOURCE_DIR "/include/redlatch/clock.hpp";
  const auto result = run_program(
      words{COMPILER, "-std=c++20", "-E", "-U__linux__", include_flag, "-x", "c++", header} +
      split(COMPILER_FLAGS));
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.errors, HasSubstr("runs during suspend"));
}

TEST_F(package, add_subdirectory_builds_and_installs_nothing_unasked) {
  must(consumer("add_subdirectory", "") + words{"-DFROM=" SOURCE_DIR});
  build();
  EXPECT_EQ(must({"find", scratch.file("build"), "-name", "*.o"}), "");
  must({CMAKE_PROGRAM, "--install", scratch.file("build"), "--prefix", prefix});
  EXPECT_FALSE(std::filesystem::exists(prefix));
}

// Each program that makes a client compiles the engine, which is slow. So the tests above try each
// target in one way, and `tests/matrix packages` tries the rest.
using more_packages = package;

TEST_F(more_packages, find_package_gives_the_library_as_headers) {
  install();
  must(consumer("find_package", "redlatch"));
  build();
  expect_works_with_tls("redlatch");
}

TEST_F(more_packages, installed_testing_needs_no_hiredis) {
  install();
  must(consumer("find_package", "testing") + bare_machine() +
       words{"-DREDLATCH_LUA_INCLUDE_DIR=" LUA_INCLUDE_DIR, "-DREDLATCH_LUA_LIBRARY=" LUA_LIBRARY});
  build();
  expect_testing_works();
  EXPECT_THAT(must({"ldd", app("testing")}), Not(ContainsRegex("hiredis|ssl")));
}

TEST_F(more_packages, fetch_content_gives_the_other_targets) {
  fetch_without_tls("compiled;core;testing");
  expect_works_without_tls("compiled");
  expect_core_works();
  expect_testing_works();
}

}  // namespace
}  // namespace redlatch::test
