#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <redlatch/finding.hpp>
#include <redlatch/inspection.hpp>

namespace cli {

/// Writes backslashes, control characters and whatever is not UTF-8 as `\xHH`, so that a name can
/// neither forge a line nor drive a terminal.
std::string escaped(std::string_view bytes);

/// The text of each result, for people or as one line of JSON.
std::string show_lock(const redlatch::lock_info& lock, bool json);
std::string show_locks(const std::vector<redlatch::lock_info>& locks, bool json);
std::string show_unlock(std::string_view name, bool was_held, bool json);
std::string show_sweep(const std::vector<std::string>& names, bool removed, bool json);
std::string show_findings(const std::vector<redlatch::finding>& findings, bool json);
std::string show_error(std::string_view kind, std::string_view message, bool json);

}  // namespace cli
