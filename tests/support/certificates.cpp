#include "support/certificates.hpp"

#include <stdexcept>
#include <vector>

#include "support/process.hpp"

namespace redlatch::test {
namespace {

void openssl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "openssl");
  if (const auto result = run_program(arguments); result.status != 0) {
    throw std::runtime_error{"openssl failed: " + result.errors};
  }
}

/// Makes a key, on a curve because RSA keys are slow to find, and a request to sign it.
void new_key(const std::string& key_file, const std::string& subject,
             std::vector<std::string> more) {
  more.insert(more.begin(), {"req", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                             "-nodes", "-keyout", key_file, "-subj", "/CN=" + subject});
  openssl(more);
}

}  // namespace

authority::authority() {
  new_key(directory_.file("ca.key"), "redlatch test authority",
          {"-x509", "-days", "30", "-out", ca_file()});
}

identity authority::issue(const std::string& names) {
  const std::string serial = std::to_string(++issued_);
  const std::string stem = directory_.file(serial);
  new_key(stem + ".key", "redlatch test party " + serial, {"-out", stem + ".csr"});
  write_file(stem + ".ext", "subjectAltName=" + names + "\n");
  openssl({"x509", "-req", "-in", stem + ".csr", "-CA", ca_file(), "-CAkey",
           directory_.file("ca.key"), "-set_serial", serial, "-days", "30", "-extfile",
           stem + ".ext", "-out", stem + ".pem"});
  return {stem + ".pem", stem + ".key", ca_file()};
}

}  // namespace redlatch::test
