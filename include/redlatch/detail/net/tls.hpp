#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/tls_files.hpp>
#include <redlatch/detail/os/file.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

#ifdef REDLATCH_TLS
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <atomic>
#include <new>
#endif

namespace redlatch::detail::net {

/// One TLS connection as a filter of bytes. It never touches the socket, so it cannot raise
/// SIGPIPE, block, or cost a system call.
class tls_session {
 public:
  tls_session() = default;
  tls_session(const tls_session&) = delete;
  tls_session& operator=(const tls_session&) = delete;
  virtual ~tls_session() = default;

  /// Takes bytes from the peer, and appends what they decrypt to.
  virtual maybe_failure decrypt(std::string_view received, std::string& plain) = 0;
  /// Takes all of `plain` once the handshake is over, and appends what there is to send.
  virtual maybe_failure encrypt(std::string& plain, std::string& to_send) = 0;
  [[nodiscard]] virtual bool established() const noexcept = 0;
};

inline failure openssl_has_ended() {
  return {errc::tls, "OpenSSL has been cleaned up, because the process is exiting"};
}

#ifdef REDLATCH_TLS

/// OpenSSL frees its state at exit, perhaps before a global client has ended, and a call after that
/// would crash. If we are the first to use it, this turns that clean-up off. Otherwise it returns
/// false once the clean-up has run.
inline bool openssl_usable() noexcept {
  return OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1;
}

/// For an object that can no longer be freed. It stays reachable, so that no leak checker reports
/// it.
inline void keep_until_exit(const void* object) noexcept {
  struct kept {
    const void* address;
    const kept* earlier;
  };
  static std::atomic<const kept*> latest{nullptr};
  if (auto* const added = new (std::nothrow) kept{object, nullptr}) {
    added->earlier = latest.exchange(added);
  }
}

/// The oldest reason in this thread's OpenSSL error queue, which it leaves empty.
inline std::string take_tls_error() {
  std::array<char, 256> text{};
  const auto code = ERR_get_error();
  ERR_error_string_n(code, text.data(), text.size());
  ERR_clear_error();
  if (ERR_GET_LIB(code) == ERR_LIB_SYS) {
    return std::generic_category().message(ERR_GET_REASON(code));
  }
  const char* reason = ERR_reason_error_string(code);
  return reason ? reason : text.data();
}

class openssl_session final : public tls_session {
 public:
  openssl_session(SSL_CTX* context, std::string name) : ssl_{SSL_new(context)} {
    if (ssl_) {
      SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    }
    if (!ssl_ || !SSL_get_rbio(ssl_.get()) || !SSL_get_wbio(ssl_.get())) {
      throw std::bad_alloc{};
    }
    SSL_set_connect_state(ssl_.get());
    // A final dot only tells DNS that the name is complete. Certificates and SNI never have it.
    if (name.ends_with('.')) {
      name.pop_back();
    }
    X509_VERIFY_PARAM* const checks = SSL_get0_param(ssl_.get());
    // An IP address is checked as one, and SNI must not carry it.
    named_ = X509_VERIFY_PARAM_set1_ip_asc(checks, name.c_str()) == 1 ||
             (X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size()) == 1 &&
              SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                       name.data()) == 1);
    ERR_clear_error();
  }

  maybe_failure decrypt(std::string_view received, std::string& plain) override {
    if (!heard_ && !received.empty() && received[0] != SSL3_RT_HANDSHAKE &&
        received[0] != SSL3_RT_ALERT) {
      return failure{errc::tls, "does not speak TLS; use redis:// instead of rediss://"};
    }
    if (!openssl_usable()) {
      return openssl_has_ended();
    }
    heard_ = true;
    ERR_clear_error();
    BIO_write(SSL_get_rbio(ssl_.get()), received.data(), static_cast<int>(received.size()));
    std::array<char, 4096> block;
    for (;;) {
      std::size_t size = 0;
      if (SSL_read_ex(ssl_.get(), block.data(), block.size(), &size) != 1) {
        return diagnose(0);
      }
      plain.append(block.data(), size);
    }
  }

  maybe_failure encrypt(std::string& plain, std::string& to_send) override {
    if (!openssl_usable()) {
      return openssl_has_ended();
    }
    if (!named_) {
      return failure{errc::tls, "the TLS server name is not valid"};
    }
    maybe_failure found;
    if (!established()) {
      ERR_clear_error();
      found = diagnose(SSL_do_handshake(ssl_.get()));
    } else if (!plain.empty()) {
      ERR_clear_error();
      std::size_t size = 0;
      found = diagnose(SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &size));
      plain.erase(0, size);
    }
    BIO* output = SSL_get_wbio(ssl_.get());
    if (const std::size_t size = BIO_ctrl_pending(output); size != 0) {
      to_send.resize(to_send.size() + size);
      BIO_read(output, &to_send[to_send.size() - size], static_cast<int>(size));
    }
    return found;
  }

  [[nodiscard]] bool established() const noexcept override {
    return SSL_is_init_finished(ssl_.get()) == 1;
  }

 private:
  struct free_ssl {
    void operator()(SSL* ssl) const noexcept {
      if (openssl_usable()) {
        SSL_free(ssl);
      } else {
        keep_until_exit(ssl);
      }
    }
  };

  [[nodiscard]] maybe_failure diagnose(int result) const {
    const int kind = SSL_get_error(ssl_.get(), result);
    if (kind == SSL_ERROR_NONE || kind == SSL_ERROR_WANT_READ) {
      return std::nullopt;
    }
    if (kind == SSL_ERROR_ZERO_RETURN) {
      return failure{errc::unavailable, "closed the connection"};
    }
    std::string text = "TLS failed: " + take_tls_error();
    const long verdict = SSL_get_verify_result(ssl_.get());
    if (verdict != X509_V_OK && SSL_get_verify_mode(ssl_.get()) != SSL_VERIFY_NONE) {
      const bool name =
          verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
      text += std::string{": "} + X509_verify_cert_error_string(verdict) +
              (name ? "; use the certificate's host name, or set server_name"
                    : "; check the server's certificate and ca_file");
    } else if (contains(text, "alert")) {
      text += "; if the server wants a client certificate, check cert_file and key_file";
    }
    return failure{errc::tls, text};
  }

  std::unique_ptr<SSL, free_ssl> ssl_;
  bool named_ = false;
  bool heard_ = false;
};

/// The certificates and rules that a client's TLS sessions share.
class tls_context {
 public:
  /// Loads the files. Throws `errc::tls`.
  explicit tls_context(tls_options options)
      : options_{with_checked_paths(std::move(options))},
        default_ca_file_{default_ca_file(options_)},
        files_{{options_.cert_file, options_.key_file, options_.ca_file, default_ca_file_}},
        context_{load(options_)} {}

  /// Loads the files again if they have been renewed. If they do not load, as when only one has
  /// been replaced so far, it keeps the earlier ones and returns why.
  maybe_failure reload_if_changed() {
    const bool changed = files_.have_changed();
    // OpenSSL remembers what it has found in a directory, and opening one again costs little.
    if (files_.read_once() || (!changed && options_.ca_path.empty())) {
      return std::nullopt;
    }
    try {
      auto loaded = load(with_resolved_paths(options_, files_.directory()));
      if (had_default_ca_file_) {  // `load` does not fail for that file, since it may be absent.
        load_ca_file(loaded.get(), files_.directory().resolve(default_ca_file_));
      }
      context_ = std::move(loaded);
    } catch (const error& thrown) {
      return changed ? failure{errc::tls, thrown.what()} : maybe_failure{};
    }
    return std::nullopt;
  }

  /// Null once OpenSSL has ended.
  [[nodiscard]] std::unique_ptr<tls_session> start(const std::string& host) const {
    const std::string& name = options_.server_name.empty() ? host : options_.server_name;
    return openssl_usable() ? std::make_unique<openssl_session>(context_.get(), name) : nullptr;
  }

 private:
  static bool uses_default_authorities(const tls_options& options) noexcept {
    return options.verify && options.ca_file.empty() && options.ca_path.empty();
  }

  // The file that OpenSSL reads for the system's authorities. Empty if they are not used.
  static std::string default_ca_file(const tls_options& options) {
    if (!uses_default_authorities(options)) {
      return {};
    }
    // NOLINTNEXTLINE(concurrency-mt-unsafe): OpenSSL does the same
    const char* const given = std::getenv(X509_get_default_cert_file_env());
    return given != nullptr ? given : X509_get_default_cert_file();
  }

  static void load_ca_file(SSL_CTX* context, const std::string& path) {
    require(SSL_CTX_load_verify_locations(context, path.c_str(), nullptr),
            "cannot load the CA file " + path);
  }

  static std::shared_ptr<SSL_CTX> load(const tls_options& options) {
    if (!openssl_usable()) {
      throw error{errc::tls, openssl_has_ended().text};
    }
    std::shared_ptr<SSL_CTX> loaded{SSL_CTX_new(TLS_client_method()), free_context{}};
    SSL_CTX* context = loaded.get();
    require(context ? 1 : 0, "cannot set up OpenSSL");
    ERR_clear_error();
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
      SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    }
    SSL_CTX_set_verify(context, options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
    // OpenSSL would otherwise ask on the terminal for the pass phrase of a key.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
    if (!options.ca_file.empty()) {
      load_ca_file(context, options.ca_file);
    }
    if (!options.ca_path.empty()) {
      if (!can_enter_directory(options.ca_path)) {
        throw error{errc::tls, "cannot open the CA directory " + options.ca_path};
      }
      require(SSL_CTX_load_verify_locations(context, nullptr, options.ca_path.c_str()),
              "cannot load the CA directory " + options.ca_path);
    }
    if (uses_default_authorities(options)) {
      require(SSL_CTX_set_default_verify_paths(context), "cannot load the system's authorities");
    }
    if (!options.cert_file.empty()) {
      const std::string& key = options.key_file.empty() ? options.cert_file : options.key_file;
      require(SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()),
              "cannot load the certificate file " + options.cert_file);
      require(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM),
              "cannot load the key file " + key);
      require(SSL_CTX_check_private_key(context), "the certificate does not match the key " + key);
    } else if (!options.key_file.empty()) {
      throw error{errc::tls, "the key file " + options.key_file + " needs cert_file"};
    }
    return loaded;
  }

  struct free_context {
    void operator()(SSL_CTX* context) const noexcept {
      if (openssl_usable()) {
        SSL_CTX_free(context);
      } else {
        keep_until_exit(context);
      }
    }
  };

  static void require(int result, const std::string& otherwise) {
    if (result != 1) {
      throw error{errc::tls, otherwise + ": " + take_tls_error()};
    }
  }

  tls_options options_;
  std::string default_ca_file_;
  bool had_default_ca_file_ = is_regular_file(default_ca_file_);
  watched_files files_;
  std::shared_ptr<SSL_CTX> context_;
};

#else

/// Without OpenSSL, asking for TLS throws `errc::unsupported`.
class tls_context {
 public:
  explicit tls_context(const tls_options& /*options*/) { refuse(); }

  [[noreturn]] static maybe_failure reload_if_changed() { refuse(); }
  [[noreturn]] static std::unique_ptr<tls_session> start(const std::string& /*host*/) { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw error{errc::unsupported,
                "a rediss URL needs TLS, which this build leaves out; install OpenSSL and build "
                "with REDLATCH_TLS"};
  }
};

#endif

}  // namespace redlatch::detail::net
