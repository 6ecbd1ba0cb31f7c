#pragma once

// What the other files of this folder may assume about the system and the standard library.

#include <version>

// Linux has faster or safer calls than POSIX for several jobs. REDLATCH_PORTABLE does without them.
#if !defined(__linux__) && !defined(REDLATCH_PORTABLE)
#define REDLATCH_PORTABLE
#endif

#if defined(_LIBCPP_VERSION) && !defined(__cpp_lib_jthread)
#error "redlatch needs std::stop_token: with libc++ 18 or 19, compile with -fexperimental-library"
#endif

// Marks what all shared libraries of a process must share, even those built with hidden visibility.
#define REDLATCH_SHARED [[gnu::visibility("default")]]

// These go round coroutines that take a user's function. If that is local to the user's file, GCC
// warns of the coroutine's own frame.
#if defined(__GNUC__) && !defined(__clang__)
#define REDLATCH_BEGIN_COROUTINES \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wsubobject-linkage\"")
#define REDLATCH_END_COROUTINES _Pragma("GCC diagnostic pop")
#else
#define REDLATCH_BEGIN_COROUTINES
#define REDLATCH_END_COROUTINES
#endif

// Whether AddressSanitizer is on. GCC and Clang say it in different ways.
#if defined(__SANITIZE_ADDRESS__)
#define REDLATCH_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#define REDLATCH_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#else
#define REDLATCH_ADDRESS_SANITIZER 0
#endif
