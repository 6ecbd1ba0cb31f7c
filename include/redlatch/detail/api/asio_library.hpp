#pragma once

// Makes `redlatch::detail::asio` the Asio that the program uses. Code that depends on the choice
// goes into the inline namespace REDLATCH_ASIO_FLAVOUR, so that one program may use both.

#include <utility>  // Some versions of Asio use std::exchange without it.

#if defined(ASIO_STANDALONE) || defined(ASIO_VERSION) || !__has_include(<boost/asio.hpp>)

#include <asio/associated_allocator.hpp>
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/dispatch.hpp>
#include <asio/execution_context.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/system_executor.hpp>

#define REDLATCH_ASIO_FLAVOUR standalone_asio

#else

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>

#define REDLATCH_ASIO_FLAVOUR boost_asio

namespace redlatch::detail {
namespace asio = ::boost::asio;
}

#endif
