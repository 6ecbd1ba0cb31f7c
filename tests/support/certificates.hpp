#pragma once

#include <string>

#include "support/files.hpp"

namespace redlatch::test {

/// The PEM files of one party, and of the authority that signed its certificate.
struct identity {
  std::string cert_file{};
  std::string key_file{};
  std::string ca_file{};
};

/// A new certificate authority, made with the `openssl` program. Its files last as long as it does.
class authority {
 public:
  authority();

  [[nodiscard]] std::string ca_file() const { return directory_.file("ca.pem"); }
  /// A certificate that serves for a server or a client, with these alternative names.
  identity issue(const std::string& names = "IP:127.0.0.1,IP:::1,DNS:localhost");

 private:
  temp_dir directory_;
  int issued_ = 0;
};

}  // namespace redlatch::test
