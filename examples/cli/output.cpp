#include "output.hpp"

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>

namespace cli {
namespace {

using time_left = std::optional<std::chrono::milliseconds>;

struct character {
  std::uint32_t code;
  std::size_t size;
};

/// A byte that is not UTF-8 stands for this surrogate plus its value, which no text can contain.
constexpr std::uint32_t stray_byte = 0xdc00;

character decode(std::string_view bytes) {
  const auto byte = [&](std::size_t index) -> std::uint32_t {
    return index < bytes.size() ? static_cast<unsigned char>(bytes[index]) : 0U;
  };
  if (byte(0) < 0x80) {
    return {byte(0), 1};
  }
  const character stray{stray_byte + byte(0), 1};
  const auto size = static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(byte(0))));
  if (size < 2 || size > 4) {
    return stray;
  }
  std::uint32_t code = byte(0) & (0x7fU >> size);
  for (std::size_t index = 1; index < size; ++index) {
    if ((byte(index) & 0xc0U) != 0x80) {
      return stray;
    }
    code = (code << 6U) | (byte(index) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool valid = code >= least.at(size) && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? character{code, size} : stray;
}

/// Control characters, line separators, marks that reorder text, and stray bytes.
bool is_unsafe(std::uint32_t code) {
  const auto within = [code](std::uint32_t low, std::uint32_t high) {
    return low <= code && code <= high;
  };
  return code < 0x20 || within(0x7f, 0x9f) || within(0x200e, 0x200f) || within(0x2028, 0x202e) ||
         within(0x2066, 0x2069) || within(stray_byte, stray_byte + 0xff);
}

std::string hex(std::uint32_t value, std::size_t width) {
  std::string digits(width, '0');
  for (; width > 0; value /= 16) {
    digits[--width] = std::string_view{"0123456789abcdef"}[value % 16];
  }
  return digits;
}

/// Escapes what is unsafe, and the characters in `also`.
std::string escape(std::string_view bytes, std::string_view also, bool json) {
  std::string text;
  while (!bytes.empty()) {
    const auto [code, size] = decode(bytes);
    if (!is_unsafe(code) && also.find(bytes.front()) == std::string_view::npos) {
      text += bytes.substr(0, size);
    } else if (json) {
      text += "\\u" + hex(code, 4);
    } else {
      for (const char each : bytes.substr(0, size)) {
        text += "\\x" + hex(static_cast<unsigned char>(each), 2);
      }
    }
    bytes.remove_prefix(size);
  }
  return text;
}

std::string json_text(std::string_view bytes) { return '"' + escape(bytes, "\"\\", true) + '"'; }
std::string json_time(time_left time) { return time ? std::to_string(time->count()) : "null"; }
std::string json_flag(bool flag) { return flag ? "true" : "false"; }

template <class Item, class Show>
std::string json_array(const std::vector<Item>& items, Show show) {
  std::string text;
  for (const auto& item : items) {
    text += (text.empty() ? "" : ",") + show(item);
  }
  return "[" + text + "]";
}

std::string json_owner(const redlatch::lock_owner& holder) {
  return R"({"owner":)" + json_text(holder.owner) + R"(,"token":)" + json_text(holder.token) +
         R"(,"time_left_ms":)" + json_time(holder.time_left) + "}";
}

std::string json_lock(const redlatch::lock_info& lock) {
  return R"({"name":)" + json_text(lock.name) + R"(,"kind":)" + json_text(to_string(lock.kind)) +
         R"(,"time_left_ms":)" + json_time(lock.time_left) + R"(,"waiters":)" +
         std::to_string(lock.waiters) + R"(,"permits":)" + std::to_string(lock.permits) +
         R"(,"owners":)" + json_array(lock.owners, json_owner) + "}";
}

std::string json_finding(const redlatch::finding& found) {
  return R"({"severity":)" + json_text(to_string(found.severity)) + R"(,"server":)" +
         json_text(found.server) + R"(,"text":)" + json_text(found.text) + "}";
}

std::string plain_time(time_left time) {
  return time ? std::to_string(time->count()) + "ms" : "no expiry";
}

}  // namespace

std::string escaped(std::string_view bytes) { return escape(bytes, "\\", false); }

std::string show_lock(const redlatch::lock_info& lock, bool json) {
  if (json) {
    return json_lock(lock) + "\n";
  }
  const bool held = lock.kind != redlatch::lock_kind::none;
  std::string text = "name:      " + escaped(lock.name) + "\n";
  text += "kind:      " + std::string{to_string(lock.kind)} + (held ? "\n" : " (free)\n");
  if (held) {
    text += "time left: " + plain_time(lock.time_left) + "\n";
  }
  if (lock.permits > 0) {
    text += "permits:   " + std::to_string(lock.permits) + "\n";
  }
  text += "waiters:   " + std::to_string(lock.waiters) + "\n";
  for (const auto& holder : lock.owners) {
    text += "owner:     " + (holder.token.empty() ? "unknown" : escaped(holder.token)) + " (" +
            plain_time(holder.time_left) + ")\n";
  }
  return text;
}

std::string show_locks(const std::vector<redlatch::lock_info>& locks, bool json) {
  if (json) {
    return json_array(locks, json_lock) + "\n";
  }
  std::string text;
  for (const auto& lock : locks) {
    text += escaped(lock.name) + "\t" + std::string{to_string(lock.kind)} + "\t" +
            plain_time(lock.time_left) + "\t" + std::to_string(lock.waiters) + " waiting";
    for (const auto& holder : lock.owners) {
      text += "\t" + escaped(holder.owner.empty() ? holder.token : holder.owner);
    }
    text += "\n";
  }
  return text;
}

std::string show_unlock(std::string_view name, bool was_held, bool json) {
  if (json) {
    return R"({"name":)" + json_text(name) + R"(,"unlocked":)" + json_flag(was_held) + "}\n";
  }
  return escaped(name) + (was_held ? ": unlocked\n" : ": was not held\n");
}

std::string show_sweep(const std::vector<std::string>& names, bool removed, bool json) {
  if (json) {
    return R"({"removed":)" + json_flag(removed) + R"(,"names":)" + json_array(names, json_text) +
           "}\n";
  }
  std::string text;
  for (const auto& name : names) {
    text += escaped(name) + (removed ? "\tremoved\n" : "\tno expiry\n");
  }
  return text;
}

std::string show_findings(const std::vector<redlatch::finding>& findings, bool json) {
  if (json) {
    return json_array(findings, json_finding) + "\n";
  }
  std::string text;
  for (const auto& found : findings) {
    text += std::string{to_string(found.severity)} + ": " + escaped(found.server) + ": " +
            escaped(found.text) + "\n";
  }
  return findings.empty() ? "no findings\n" : text;
}

std::string show_error(std::string_view kind, std::string_view message, bool json) {
  constexpr std::string_view program = "redlatch: ";
  if (message.starts_with(program)) {
    message.remove_prefix(program.size());
  }
  if (json) {
    return R"({"error":)" + json_text(kind) + R"(,"message":)" + json_text(message) + "}\n";
  }
  return std::string{program} + escape(message, {}, false) + "\n";
}

}  // namespace cli
