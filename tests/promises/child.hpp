#pragma once

#include <map>
#include <string>

#include "support/admin.hpp"
#include "support/process.hpp"

namespace redlatch::test {

/// A function that a test runs in another process. That process is this program, started again,
/// because a fork could not start threads under ThreadSanitizer. Define each one at namespace
/// scope.
class child_program {
 public:
  using body = int (*)(const words& arguments);

  child_program(const char* name, body run) noexcept : name_{name} { all()[name] = run; }

  [[nodiscard]] process start(words arguments) const {
    arguments.insert(arguments.begin(), {"/proc/self/exe", name_});
    return process::spawn(arguments);
  }

  /// The program of that name, or null.
  static body find(const std::string& name) {
    const auto found = all().find(name);
    return found == all().end() ? nullptr : found->second;
  }

 private:
  static std::map<std::string, body>& all() {
    static std::map<std::string, body> programs;
    return programs;
  }

  const char* name_;
};

}  // namespace redlatch::test
