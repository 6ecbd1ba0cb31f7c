#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/os/file.hpp>
#include <redlatch/detail/util/text.hpp>
#include <redlatch/error.hpp>
#include <redlatch/options.hpp>

namespace redlatch::detail::net {

inline std::array<std::string*, 4> paths_in(tls_options& options) noexcept {
  return {&options.cert_file, &options.key_file, &options.ca_file, &options.ca_path};
}

/// Throws `errc::tls` for an option that is no path. Other errors name the paths, and must not show
/// a key that was given in place of one.
inline tls_options with_checked_paths(tls_options options) {
  constexpr std::size_t max_path_size = 4096;
  constexpr std::string_view pem_start = "-----BEGIN";
  constexpr std::string_view pem_start_in_base64 = "LS0tLS1CRUdJT";
  for (const std::string* path : paths_in(options)) {
    if (path->size() > max_path_size || contains(*path, pem_start) ||
        path->starts_with(pem_start_in_base64)) {
      throw error{errc::tls,
                  "each of cert_file, key_file, ca_file and ca_path must be a path of at most "
                  "4,096 bytes, and not what the file holds"};
    }
  }
  return options;
}

inline tls_options with_resolved_paths(tls_options options, const working_directory& directory) {
  for (std::string* path : paths_in(options)) {
    *path = directory.resolve(*path);
  }
  return options;
}

/// Notices when some files have been renewed.
class watched_files {
 public:
  /// A path may be empty.
  explicit watched_files(std::vector<std::string> paths)
      : paths_{std::move(paths)},
        read_once_{std::ranges::any_of(paths_, can_be_read_only_once)},
        content_{read()} {}

  /// If one of the files can be read only once, none of them is read here.
  [[nodiscard]] bool read_once() const noexcept { return read_once_; }

  /// Where their relative paths start.
  [[nodiscard]] const working_directory& directory() const noexcept { return directory_; }

  /// Whether they hold something else than at the last call, or at the start.
  bool have_changed() {
    const std::string before = std::exchange(content_, read());
    return content_ != before;
  }

 private:
  static constexpr std::size_t max_size = std::size_t{4} << 20U;

  [[nodiscard]] std::string read() const {
    std::string content;
    for (const std::string& path : paths_) {
      if (!read_once_ && !path.empty()) {
        read_file(directory_.resolve(path), max_size, content);
      }
    }
    return content;
  }

  working_directory directory_;
  std::vector<std::string> paths_;
  bool read_once_;
  std::string content_;
};

}  // namespace redlatch::detail::net
