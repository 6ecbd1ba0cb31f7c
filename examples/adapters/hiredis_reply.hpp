#pragma once

#include <hiredis/hiredis.h>

#include <redlatch/connection.hpp>

/// A hiredis reply as redlatch wants it.
inline redlatch::reply to_reply(const redisReply& from) {
  using enum redlatch::reply_type;
  switch (from.type) {
    case REDIS_REPLY_NIL:
      return {.type = nil};
    case REDIS_REPLY_INTEGER:
      return {.type = integer, .integer = from.integer};
    case REDIS_REPLY_ARRAY: {
      redlatch::reply list{.type = array};
      for (const redisReply* each : std::span{from.element, from.elements}) {
        list.elements.push_back(to_reply(*each));
      }
      return list;
    }
    default:
      return {.type = from.type == REDIS_REPLY_ERROR ? error : string,
              .text = {from.str, from.len}};
  }
}
