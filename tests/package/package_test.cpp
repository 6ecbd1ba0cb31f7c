#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <sstream>
#include <string>

#include "support/deployment.hpp"
#include "support/process.hpp"

namespace redlatch::test {
namespace {

using testing::HasSubstr;
using testing::Not;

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
  std::string app = scratch.file("build/app");

  static words configure(const std::string& source, const std::string& build) {
    const std::string compiler = "CXX=" COMPILER;
    const std::string flags = "LDFLAGS=" LINKER_FLAGS;
    const std::string prefixes = "CMAKE_PREFIX_PATH=" PREFIXES;
    return {"env",     compiler, flags,  prefixes, CMAKE_PROGRAM, "-G",
            GENERATOR, "-S",     source, "-B",     build};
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
};

TEST_F(package, find_package_works_from_a_moved_prefix) {
  install({"-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON"});
  EXPECT_EQ(run_program({"grep", "-rlF", SOURCE_DIR "/", prefix + "/share"}).output, "");
  EXPECT_THAT(run_program(consumer("find_package", "redlatch") + words{"-DVERSION=99"}).errors,
              HasSubstr("version: " VERSION));
  must(consumer("find_package", "redlatch") + words{"-DVERSION=" VERSION});
  build();
  EXPECT_EQ(must({app, deployment{{.tls = true}}.url()}), success);
}

TEST_F(package, fetch_content_works_and_tls_can_be_left_out) {
  const auto repository = scratch.file("repository");
  const words isolated{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_DIR", "GIT_INDEX_FILE"};
  const words git{"git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@invalid"};
  must({"git", "init", "--initial-branch=main", repository}, isolated);
  for (const std::string part : {"CMakeLists.txt", "cmake", "include"}) {
    must({"cp", "-r", SOURCE_DIR "/" + part, repository});
  }
  must(git + words{"add", "."}, isolated);
  must(git + words{"commit", "-m", "The work tree"}, isolated);

  must(consumer("FetchContent", "redlatch") +
           words{"-DFROM=file://" + repository, "-DREDLATCH_TLS=OFF"},
       isolated);
  build();
  EXPECT_EQ(must({app, server{}.url()}), success);
  EXPECT_THAT(must({app, deployment{{.tls = true}}.url()}), HasSubstr("REDLATCH_TLS"));
  EXPECT_THAT(must({"ldd", app}), Not(HasSubstr("libssl")));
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
  must(words{COMPILER, "-std=c++20", sources + "main.cpp", sources + "second.cpp", "-o", program} +
       split(flags) + split(LINKER_FLAGS));
  EXPECT_EQ(must({program, deployment{{.tls = true}}.url()}), success);
}

TEST_F(package, installed_core_needs_no_hiredis) {
  install();
  const auto refused = run_program(consumer("find_package", "redlatch") + bare_machine());
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.errors, HasSubstr("install-hiredis"));
  must(consumer("find_package", "core") + bare_machine());
  build();
  EXPECT_THAT(must({"ldd", app}), Not(HasSubstr("hiredis")));
  EXPECT_EQ(run_program({app}).status, 0);
}

TEST_F(package, add_subdirectory_gives_core_and_installs_nothing) {
  must(consumer("add_subdirectory", "core") + bare_machine() + words{"-DFROM=" SOURCE_DIR});
  build();
  EXPECT_EQ(run_program({app}).status, 0);
  must({CMAKE_PROGRAM, "--install", scratch.file("build"), "--prefix", prefix});
  EXPECT_FALSE(std::filesystem::exists(prefix));
}

}  // namespace
}  // namespace redlatch::test
