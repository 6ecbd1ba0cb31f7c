// Certificates that are renewed, and TLS at the end of a process.

#ifdef REDLATCH_TLS

#include <fcntl.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "hosted/hosted.hpp"

namespace redlatch::test {
namespace {

TEST(tls_files, are_loaded_again_so_a_hold_survives_a_new_authority) {
  authority old_authority;
  authority new_authority;
  const server redis{{.config = {"tls-auth-clients yes"}, .tls = old_authority.issue()}};
  const temp_dir directory;
  client_options options = relaxed();
  options.tls = {.ca_file = directory.file("ca"),
                 .cert_file = directory.file("cert"),
                 .key_file = directory.file("key")};
  const auto install = [&](const identity& files) {
    write_file(options.tls.ca_file, read_file(files.ca_file));
    write_file(options.tls.cert_file, read_file(files.cert_file));
    write_file(options.tls.key_file, read_file(files.key_file));
  };
  install(old_authority.issue());
  const identity for_client = new_authority.issue();
  const identity for_server = new_authority.issue();
  const client own{"rediss://" + redis.address(), options};
  const lease held = mutex{own, "a", {.ttl = 3s}}.acquire();

  // Half way through the renewal the files do not match, and the earlier ones must serve.
  write_file(options.tls.cert_file, read_file(for_client.cert_file));
  cut_connections(redis);
  EXPECT_TRUE(renews(own, 1));

  install(for_client);
  if (redis
          .try_call({"CONFIG", "SET", "tls-cert-file", for_server.cert_file, "tls-key-file",
                     for_server.key_file, "tls-ca-cert-file", for_server.ca_file})
          .is_error()) {
    GTEST_SKIP() << "this server cannot change a certificate and its key at once";
  }
  cut_connections(redis);
  EXPECT_TRUE(renews(own));
}

TEST(tls_files, include_the_default_authorities) {
  authority old_authority;
  authority new_authority;
  const server redis{{.tls = old_authority.issue()}};
  const temp_dir directory;
  const std::string bundle = directory.file("bundle");
  write_file(bundle, read_file(old_authority.ca_file()));
  ::setenv("SSL_CERT_FILE", bundle.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no client runs
  const client own{"rediss://" + redis.address(), relaxed()};
  const lease held = mutex{own, "a", {.ttl = 3s}}.acquire();

  // While the file does not load, the earlier authorities must serve.
  write_file(bundle, "");
  cut_connections(redis);
  EXPECT_TRUE(renews(own, 1));

  write_file(bundle, read_file(new_authority.ca_file()));
  const identity renewed = new_authority.issue();
  if (redis
          .try_call({"CONFIG", "SET", "tls-cert-file", renewed.cert_file, "tls-key-file",
                     renewed.key_file})
          .is_error()) {
    GTEST_SKIP() << "this server cannot change a certificate and its key at once";
  }
  cut_connections(redis);
  EXPECT_TRUE(renews(own));
}

TEST(tls_files, may_be_pipes_which_are_read_only_once) {
  authority trusted;
  const server redis{{.tls = trusted.issue()}};
  const temp_dir directory;
  const std::string pem = read_file(trusted.ca_file());
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  ASSERT_EQ(::write(ends[1], pem.data(), pem.size()), std::ssize(pem));
  ::close(ends[1]);
  std::filesystem::create_symlink("/dev/fd/" + std::to_string(ends[0]), directory.file("pipe"));
  client_options options = relaxed();
  options.tls = {.ca_file = directory.file("pipe"), .ca_path = directory.file("")};
  const client own{"rediss://" + redis.address(), options};
  const lease held = mutex{own, "a", {.ttl = 3s}}.acquire();
  cut_connections(redis);
  EXPECT_TRUE(renews(own));
  ::close(ends[0]);
}

TEST(tls_files, are_not_taken_from_what_their_path_has_come_to_mean) {
  authority trusted;
  const authority stranger;
  const server redis{{.tls = trusted.issue()}};
  const temp_dir first;
  const temp_dir second;
  write_file(first.file("ca"), read_file(trusted.ca_file()));
  write_file(second.file("ca"), read_file(stranger.ca_file()));
  const std::string url = "rediss://" + redis.address() + "?ca_file=";

  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(first.file(""));
  const client by_relative_path{url + "ca"};
  std::filesystem::current_path(second.file(""));
  EXPECT_NO_THROW(mutex(by_relative_path, "a").acquire().release());
  std::filesystem::current_path(before);

  const int number = ::open(first.file("ca").c_str(), O_RDONLY | O_CLOEXEC);
  const int other = ::open(second.file("ca").c_str(), O_RDONLY | O_CLOEXEC);
  const client by_descriptor{url + "/dev/fd/" + std::to_string(number)};
  ::dup2(other, number);
  EXPECT_NO_THROW(mutex(by_descriptor, "a").acquire().release());
  ::close(number);
  ::close(other);
}

TEST(tls_files, are_found_by_a_relative_path_after_the_working_directory_is_renamed) {
  authority trusted;
  const server redis{{.tls = trusted.issue()}};
  const temp_dir parent;
  std::filesystem::create_directory(parent.file("old"));
  write_file(parent.file("old/ca"), read_file(authority{}.ca_file()));

  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(parent.file("old"));
  const client own{"rediss://" + redis.address() + "?ca_file=ca"};
  std::filesystem::rename(parent.file("old"), parent.file("new"));
  write_file("ca", read_file(trusted.ca_file()));
  EXPECT_NO_THROW(mutex(own, "a").acquire().release());
  std::filesystem::current_path(before);
}

TEST(tls_files, are_loaded_again_through_the_root_of_a_process) {
  authority trusted;
  const server redis{{.tls = trusted.issue()}};
  const temp_dir directory;
  write_file(directory.file("ca"), read_file(authority{}.ca_file()));
  const client own{"rediss://" + redis.address() + "?ca_file=/proc/self/root" +
                   directory.file("ca")};
  write_file(directory.file("ca"), read_file(trusted.ca_file()));
  EXPECT_NO_THROW(mutex(own, "a").acquire().release());
}

TEST(tls_files, a_key_that_is_given_in_place_of_its_path_is_in_no_message) {
  authority trusted;
  const identity own = trusted.issue();
  const std::string pem = read_file(own.key_file);
  const std::string pem_in_base64 = "LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JR0hBZ0VBTUJNRw";
  for (const std::string& key : {pem, pem_in_base64}) {
    for (const tls_options& options : {tls_options{.cert_file = own.cert_file, .key_file = key},
                                       {.cert_file = key},
                                       {.key_file = key},
                                       {.ca_file = key}}) {
      const auto make = [&] { return client("rediss://127.0.0.1:1", {.tls = options}); };
      EXPECT_THAT(make, fails_with(errc::tls, "must be a path"));
      EXPECT_THAT(make, testing::Not(fails_with(errc::tls, key.substr(30, 20))));
    }
  }
  EXPECT_THAT(
      [] {
        return client("rediss://127.0.0.1:1", {.tls = {.ca_file = std::string(100'000, 'a')}});
      },
      fails_with(errc::tls, "4,096 bytes"));
}

TEST(tls_name, may_end_in_a_dot) {
  authority trusted;
  const server redis{{.tls = trusted.issue("DNS:locks.invalid")}};
  const host_name name{"locks.invalid.", {redis.port()}};
  EXPECT_TRUE(first_try("rediss://locks.invalid.?ca_file=" + trusted.ca_file())());
}

TEST(tls_at_exit, a_global_lease_on_a_cut_connection_ends_cleanly) {
  authority trusted;
  const server redis{{.tls = trusted.issue()}};
  for (const bool program_uses_openssl : {false, true}) {
    process child = process::fork([&]() -> int {
      static std::optional<lease> global;
      if (program_uses_openssl) {
        OPENSSL_init_ssl(0, nullptr);
      }
      global = mutex{client{redis.url()}, program_uses_openssl ? "b" : "a"}.acquire();
      cut_connections(redis);
      std::exit(0);  // NOLINT(concurrency-mt-unsafe): as the end of main does
    });
    EXPECT_EQ(child.wait(), 0) << child.errors();
  }
  EXPECT_THAT(redis.keys("a"), IsEmpty());
}

}  // namespace
}  // namespace redlatch::test

#endif
