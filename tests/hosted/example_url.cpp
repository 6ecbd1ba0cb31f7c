// `examples/run --url`, which people point at their own servers.

#ifdef EXAMPLE_PROGRAMS

#include <filesystem>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

TEST(examples_run, sells_on_a_given_url_and_touches_only_its_own_keys) {
  // The programs are built already, so `cmake` is replaced by a program that does nothing.
  const temp_dir root;
  std::filesystem::create_directory(root.file("examples"));
  std::filesystem::create_directory_symlink(EXAMPLE_PROGRAMS, root.file("examples/examples"));
  write_file(root.file("cmake"), "#!/bin/sh\n");
  std::filesystem::permissions(root.file("cmake"), std::filesystem::perms::owner_all);
  const auto run = [&](const std::string& url) {
    return run_program({REDLATCH_DOCS "/../examples/run", "--url", url},
                       {.environment = {"REDLATCH_BUILD_ROOT=" + root.path(),
                                        "PATH=" + root.path() + ":" + environment("PATH")}});
  };

  const std::string password = "s3cret$(false) *'";
  const server redis;
  redis.call(
      {"ACL", "SETUSER", "app", "on", ">" + password, "~*redlatch-example:*", "&*", "+@all"});
  const run_result sold = run("redis://app:" + password + "@" + redis.address());
  EXPECT_EQ(sold.status, 0) << sold.output << sold.errors;
  EXPECT_GT(redis.calls("set"), 10);
  EXPECT_THAT(redis.call({"ACL", "LOG"}).elements, IsEmpty());
  for (const std::string& key : redis.keys()) {
    EXPECT_NE(redis.call({"PTTL", key}).integer, -1) << key;
  }

  const run_result refused = run("redis://app:s3cret@" + redis.address());
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.errors, HasSubstr("password"));
  EXPECT_THAT(sold.output + sold.errors + refused.output + refused.errors,
              Not(HasSubstr("s3cret")));
}

}  // namespace
}  // namespace redlatch::test

#endif
