// A Redlock hold that one node missed must spread to that node before another node is lost.

#include "promises/helpers.hpp"

namespace redlatch::test {
namespace {

struct missed_node : testing::Test {
  void expect_holds_survive(void (proxy::*go_away)(), const std::string& query = {},
                            const lock_options& options = {}) {
    const test_client owner{nodes.url_through(
        {wire.address(), nodes.servers()[1].address(), nodes.servers()[2].address()},
        "restart_guard=false" + query)};
    ASSERT_TRUE(is_free(*owner.make(kind::mutex, "first")));
    (wire.*go_away)();
    std::vector<std::pair<kind, lease>> held;
    for (const kind of : every_kind) {
      if (query.empty() ? of != kind::fair : of == kind::mutex) {
        held.emplace_back(of, take(*owner.make(of, name_of(of), options)));
      }
    }
    std::this_thread::sleep_for(50ms);
    wire.heal();
    std::this_thread::sleep_for(600ms);  // Long before the first renewal.
    nodes.servers()[1].kill();

    for (const auto& [of, each] : held) {
      const auto extends = [&own = each] { return own.extend(1min); };
      EXPECT_TRUE(eventually([&] { return unless_unavailable(extends); }, slack)) << of;
    }
  }

  deployment nodes{{.shape = topology::redlock}};
  proxy wire{nodes.servers()[0].port()};
};

TEST_F(missed_node, that_refused_connections_gets_the_hold_when_it_is_back) {
  expect_holds_survive(&proxy::refuse);
}

TEST_F(missed_node, that_was_silent_gets_the_hold_when_it_is_back) {
  expect_holds_survive(&proxy::black_hole);
}

TEST_F(missed_node, gets_a_fixed_lease_too) {
  expect_holds_survive(&proxy::refuse, {}, {.auto_renew = false});
}

TEST_F(missed_node, gets_the_hold_without_scripts_too) {
  expect_holds_survive(&proxy::refuse, "&scripting=false");
}

}  // namespace
}  // namespace redlatch::test
