// Errors as other libraries see them.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <utility>

#include "plugin.hpp"

namespace redlatch::test {
namespace {

void fail_unavailable() { throw error{errc::unavailable, "from the program"}; }
void fail_otherwise() { throw error{errc::timed_out, "from the program"}; }

std::error_code code_from(void (*fail)(errc), errc code) {
  try {
    fail(code);
  } catch (const std::system_error& thrown) {
    return thrown.code();
  }
  return {};
}

TEST(errors, are_the_same_in_a_library_with_hidden_visibility) {
  EXPECT_TRUE(plugin_sees_unavailable(fail_unavailable));
  EXPECT_FALSE(plugin_sees_unavailable(fail_otherwise));
  EXPECT_THROW(plugin_fail(errc::closed), error);
  EXPECT_TRUE(code_from(plugin_fail, errc::closed) == make_error_code(errc::closed));
  EXPECT_EQ(plugin_category(), &error_category());
}

TEST(errors, compare_equal_from_a_library_that_exports_only_its_own_names) {
  void* plugin = ::dlopen(SEALED_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(plugin, nullptr);
  const auto category =
      reinterpret_cast<decltype(&plugin_category)>(::dlsym(plugin, "plugin_category"));
  const auto fail = reinterpret_cast<decltype(&plugin_fail)>(::dlsym(plugin, "plugin_fail"));
  ASSERT_NE(category(), &error_category()) << "the test needs a second copy of the category";

  const std::error_code code = code_from(fail, errc::timed_out);
  EXPECT_TRUE(code == errc::timed_out);
  EXPECT_TRUE(errc::timed_out == code);
  EXPECT_TRUE(code != errc::unavailable);
  EXPECT_TRUE(code == std::errc::timed_out);
}

TEST(errors, differ_from_the_same_number_in_another_category) {
  EXPECT_FALSE(std::error_code(static_cast<int>(errc::unavailable), std::generic_category()) ==
               errc::unavailable);
}

TEST(errors, equal_their_standard_twins_and_no_other) {
  constexpr std::array<std::pair<errc, std::errc>, 8> twins{{
      {errc::timed_out, std::errc::timed_out},
      {errc::would_deadlock, std::errc::resource_deadlock_would_occur},
      {errc::permission, std::errc::permission_denied},
      {errc::invalid_argument, std::errc::invalid_argument},
      {errc::unsupported, std::errc::not_supported},
      {errc::out_of_memory, std::errc::not_enough_memory},
      {errc::protocol, std::errc::protocol_error},
      {errc::cancelled, std::errc::operation_canceled},
  }};
  for (int ours = 1; ours <= static_cast<int>(errc::cancelled); ++ours) {
    for (int standard = 1; standard < 150; ++standard) {
      const std::pair pair{static_cast<errc>(ours), static_cast<std::errc>(standard)};
      const bool listed = std::ranges::find(twins, pair) != twins.end();
      EXPECT_EQ(error(pair.first, "").code() == pair.second, listed) << ours << ' ' << standard;
      EXPECT_EQ(pair.first == pair.second, listed) << ours << ' ' << standard;
    }
  }
}

}  // namespace
}  // namespace redlatch::test
