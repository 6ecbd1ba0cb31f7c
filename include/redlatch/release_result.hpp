#pragma once

namespace redlatch {

/// How a hold ended.
enum class release_result {
  released,     ///< It stood until now, and the server has let it go.
  lost,         ///< It had ended already, so others may have held the lock meanwhile.
  unconfirmed,  ///< No answer within `io_timeout`. The client keeps trying until the key expires.
};

}  // namespace redlatch
