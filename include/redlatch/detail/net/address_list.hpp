#pragma once

#include <cstddef>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/net/resolver.hpp>

namespace redlatch::detail::net {

/// The addresses of a server, in the order in which to try them. Those that failed in earlier
/// attempts come last.
class address_list {
 public:
  /// Starts or continues the lookup, while it is `resolving`.
  maybe_failure resolve(const endpoint& server) {
    maybe_failure found = resolver_.resolve(server, addresses_);
    if (!resolving()) {
      put_failed_last();
    }
    return found;
  }

  [[nodiscard]] bool resolving() const noexcept { return addresses_.empty(); }

  /// Only while it is `resolving`.
  void watch(poll_set& polls) const { resolver_.watch(polls); }

  /// How many have not been taken since the lookup.
  [[nodiscard]] std::size_t left() const noexcept { return addresses_.size() - next_; }

  const raw_address& take_next() { return addresses_.at(next_++); }

  /// Puts an address last, from the next lookup on.
  void mark_failed(const raw_address& address) {
    std::erase(failed_, address);
    failed_.push_back(address);
  }

  /// Forgets the result of the lookup.
  void clear() noexcept {
    addresses_.clear();
    next_ = 0;
  }

 private:
  void put_failed_last() {
    std::erase_if(failed_,
                  [this](const raw_address& each) { return std::erase(addresses_, each) == 0; });
    addresses_.insert(addresses_.end(), failed_.begin(), failed_.end());
  }

  resolver resolver_;
  std::vector<raw_address> addresses_;
  std::size_t next_ = 0;
  /// The one that failed longest ago is first.
  std::vector<raw_address> failed_;
};

}  // namespace redlatch::detail::net
