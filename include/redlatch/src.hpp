#pragma once

// The whole engine. With REDLATCH_COMPILED defined in every file of a program, exactly one file
// includes this. The CMake target `redlatch::compiled` does both.

#include <redlatch/detail/net/open_url.hpp>
#include <redlatch/detail/runtime/make_client.hpp>

#ifdef REDLATCH_COMPILED
// NOLINTNEXTLINE(misc-definitions-in-headers): only one file includes this
redlatch::error::error(errc code, const std::string& message)
    : system_error{make_error_code(code), message} {}
#endif

// These are declared in <redlatch/lease.hpp>.
namespace redlatch::detail {
template operation<bool> ready_operation<bool>(bool, std::exception_ptr);
template operation<release_result> ready_operation<release_result>(release_result,
                                                                   std::exception_ptr);
template operation<std::uint64_t> failed_operation<std::uint64_t>(errc, const char*);
template operation<std::string> failed_operation<std::string>(errc, const char*);
template operation<std::vector<reply>> failed_operation<std::vector<reply>>(errc, const char*);
}  // namespace redlatch::detail
