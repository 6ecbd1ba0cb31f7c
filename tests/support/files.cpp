#include "support/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace redlatch::test {

void check_errno(bool ok, const char* what) {
  if (!ok) {
    throw std::system_error{errno, std::generic_category(), what};
  }
}

std::string environment(const char* name, const std::string& fallback) {
  const char* value = ::secure_getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

std::string read_file(const std::string& path) {
  const std::ifstream file{path, std::ios::binary};
  check_errno(file.is_open(), path.c_str());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const std::string& path, std::string_view content) {
  std::ofstream file{path, std::ios::binary};
  file << content << std::flush;
  check_errno(file.good(), path.c_str());
}

descriptor::~descriptor() {
  if (fd_ >= 0) {
    ::close(fd_);
  }
}

temp_dir::temp_dir()
    : path_{environment("TMPDIR", "/tmp") + "/redlatch-XXXXXX"}, owner_{::getpid()} {
  check_errno(::mkdtemp(path_.data()) != nullptr, "mkdtemp");
}

temp_dir::~temp_dir() {
  if (::getpid() == owner_) {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
}

}  // namespace redlatch::test
