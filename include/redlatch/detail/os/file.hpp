#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string>
#include <utility>

#include <redlatch/detail/os/descriptor.hpp>

namespace redlatch::detail {

/// Reads a file until its end, or until `content` has more than `most` bytes. Returns 0 or an
/// `errno`. A pipe with no writer reads as empty, so that it cannot block the caller for ever.
inline int read_file(const std::string& path, std::size_t most, std::string& content) {
  const descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (!file) {
    return errno;
  }
  std::array<char, 4096> block{};
  while (content.size() <= most) {
    const ssize_t got = ::read(file.get(), block.data(), block.size());
    if (got == 0) {
      break;
    }
    if (got < 0 && errno != EINTR) {
      return errno;
    }
    content.append(block.data(), got < 0 ? 0 : static_cast<std::size_t>(got));
  }
  return 0;
}

inline bool is_regular_file(const std::string& path) noexcept {
  struct stat found{};
  return ::stat(path.c_str(), &found) == 0 && S_ISREG(found.st_mode);
}

/// Whether it names a pipe, or a descriptor, whose number may later pass to another file.
inline bool can_be_read_only_once(const std::string& path) noexcept {
  struct stat found{};
  return path.starts_with("/dev/fd/") || path == "/dev/stdin" ||
         (path.starts_with("/proc/") && path.find("/fd/") != std::string::npos) ||
         (::stat(path.c_str(), &found) == 0 && S_ISFIFO(found.st_mode));
}

/// The working directory as it was when this was made, for files that are read again later.
class working_directory {
 public:
  working_directory() {
    std::array<char, 4096> name{};
    if (::getcwd(name.data(), name.size()) != nullptr) {
      prefix_ = std::string{name.data()} + '/';
    }
  }

  /// A path to the file that `path` named then. It stays relative until a `chdir`, because the
  /// directory may be renamed, and the process may lose the right to search its parents.
  [[nodiscard]] std::string resolve(const std::string& path) const {
    const bool is_relative = !path.empty() && !path.starts_with('/');
    return is_relative && current_identity() != identity_ ? prefix_ + path : path;
  }

 private:
  static std::pair<dev_t, ino_t> current_identity() noexcept {
    struct stat found{};
    ::stat(".", &found);
    return {found.st_dev, found.st_ino};
  }

  std::string prefix_;
  std::pair<dev_t, ino_t> identity_ = current_identity();
};

inline bool can_enter_directory(const std::string& path) noexcept {
  return ::access(path.c_str(), X_OK) == 0;
}

}  // namespace redlatch::detail
