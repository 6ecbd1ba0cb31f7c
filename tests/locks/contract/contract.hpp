#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "locks/harness/checks.hpp"
#include "locks/harness/stage.hpp"

namespace redlatch::test {

struct pairing {
  setting where;
  kind of;
};

inline std::ostream& operator<<(std::ostream& out, const pairing& both) {
  return out << both.where << '_' << both.of;
}

/// Each setting with each kind that it supports and that is `wanted`.
inline std::vector<pairing> pairings(bool (*wanted)(kind) = nullptr) {
  std::vector<pairing> all;
  for (const setting& where : settings()) {
    for (const kind of : every_kind) {
      if (where.supports(of) && (wanted == nullptr || wanted(of))) {
        all.push_back({where, of});
      }
    }
  }
  return all;
}

/// What every kind promises on every deployment and connection. Alice holds, and Bob is kept out.
struct contract : testing::TestWithParam<pairing> {
  // A short wait cannot also pay for a TLS handshake on a busy machine.
  void SetUp() override {
    ASSERT_EQ(alice->inspect(name).kind, lock_kind::none);
    ASSERT_EQ(bob->inspect(name).kind, lock_kind::none);
  }

  void TearDown() override { place.expect_tidy_keys(); }

  [[nodiscard]] lock_ptr lock_with(const lock_options& options) const {
    return alice->make(of, "job", options);
  }

  /// Frees the lock behind its holder's back.
  void delete_keys() const {
    // An acquire returns with a majority, and could reach the last Redlock node after the deletion.
    ASSERT_TRUE(place.spreads_key(name));
    place.delete_key(name);
    place.delete_key(second_name(name));
  }

  kind of = GetParam().of;
  stage place{GetParam().where};
  std::unique_ptr<any_client> alice = open_client(place);
  std::unique_ptr<any_client> bob = open_client(place);
  lock_ptr lock = lock_with({});
  lock_ptr rival = bob->make(rival_of(of), "job");
  std::string name = lock->name();
};

}  // namespace redlatch::test

#define REDLATCH_FOR_EACH_PAIRING(suite, wanted)                                   \
  INSTANTIATE_TEST_SUITE_P(everywhere, suite, testing::ValuesIn(pairings(wanted)), \
                           testing::PrintToStringParamName())
