#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace redlatch::test {

/// Throws a `std::system_error` from `errno` unless `ok`.
void check_errno(bool ok, const char* what);

/// An environment variable, or `fallback` if it is unset or empty.
std::string environment(const char* name, const std::string& fallback = {});

/// The whole of a file. Throws if it cannot be read.
std::string read_file(const std::string& path);
/// Replaces a file's content.
void write_file(const std::string& path, std::string_view content);

/// Owns a file descriptor.
class descriptor {
 public:
  descriptor() = default;
  explicit descriptor(int fd) : fd_{fd} {}
  descriptor(descriptor&& other) noexcept : fd_{other.release()} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~descriptor();

  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// A new directory, which the process that made it removes with all that it holds.
class temp_dir {
 public:
  temp_dir();
  temp_dir(const temp_dir&) = delete;
  temp_dir& operator=(const temp_dir&) = delete;
  ~temp_dir();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The path of `name` in the directory.
  [[nodiscard]] std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
  int owner_;
};

}  // namespace redlatch::test
