// A script's fast path must answer as the rest of the script does, and leave the same keys.

#include "machines/fixture.hpp"

namespace redlatch::machines {
namespace {

struct fast_paths : fixture {
  // An error ends with the script's hash and line, which differ.
  static std::string describe(const reply& answer) {
    std::string text = std::to_string(static_cast<int>(answer.type)) + ' ' +
                       std::to_string(answer.integer) + ' ' +
                       answer.text.substr(0, answer.text.find(" script: "));
    for (const reply& each : answer.elements) {
      text += " (" + describe(each) + ')';
    }
    return text;
  }

  static std::map<std::string, std::string> contents(fake_server& server) {
    std::map<std::string, std::string> all;
    for (const reply& key : server.call({"KEYS", "*"}).elements) {
      const std::string& name = key.text;
      for (const command& read :
           {command{"PTTL", name}, command{"GET", name}, command{"HGETALL", name},
            command{"ZRANGE", name, "0", "-1", "WITHSCORES"}}) {
        all[name] += describe(server.call(read)) + '\n';
      }
    }
    return all;
  }

  // The second server runs every command too, but each script without its fast path.
  fast_paths() {
    for (const auto name : {detail::script_name::acquire, detail::script_name::acquire_all,
                            detail::script_name::release}) {
      for (std::size_t stored_as = 0; stored_as < detail::storage_count; ++stored_as) {
        const detail::script_variant variant{static_cast<detail::storage>(stored_as)};
        general[detail::sha1_hex(detail::script_source(name, variant))] =
            detail::general_source(name, variant);
      }
    }
    redis().intercept = [this](const command& words) {
      command slow = words;
      const auto found = general.find(words[0] == "EVAL" ? detail::sha1_hex(words[1]) : words[1]);
      if (found != general.end()) {
        slow[0] = "EVAL";
        slow[1] = found->second;
        ++compared;
      }
      const reply answer = redis().call(words);
      EXPECT_EQ(describe(answer), describe(servers[1].call(slow)));
      EXPECT_EQ(contents(redis()), contents(servers[1]));
      return answer;
    };
  }

  std::map<std::string, std::string> general;
  int compared = 0;
};

TEST_F(fast_paths, leave_the_same_keys_as_the_general_path_for_every_kind) {
  engine& client = connect();
  const std::vector<spec_ptr> locks{client.define("a"),
                                    client.define("a", {}, kind::fair_mutex),
                                    client.define("a", {.fenced = true}),
                                    client.define_all({"a", "b"}),
                                    client.define("b", {}, kind::reader),
                                    client.define("b", {}, kind::writer),
                                    client.define("c", {}, kind::semaphore, 2),
                                    client.define("c", {.min_hold = 20ms}, kind::redisson_mutex)};
  std::mt19937 random{1};  // NOLINT(cert-msc*): the run must be the same each time
  std::vector<pending<hold_ptr>*> open;
  for (int step = 0; step < 400; ++step) {
    open.push_back(&client.acquire(locks[random() % locks.size()], random() % 3 == 0 ? 20ms : 0ms));
    run_for(5ms);
    std::erase_if(open, [&](const pending<hold_ptr>* each) {
      const bool ends = each->done && random() % 2 == 0;
      if (ends && each->value) {
        client.release(each->value);
        run_for(round_trip);
      }
      return ends;
    });
  }
  EXPECT_GT(compared, 400);
  EXPECT_GT(client.core.metrics.snapshot().successes, 200U);
}

TEST_F(fast_paths, free_a_lock_whose_queue_is_a_key_of_another_type) {
  engine& client = connect();
  const auto& got = client.acquire(client.define("a"), 0ms);
  run_for(5ms);
  ASSERT_TRUE(got.value);
  for (const std::size_t index : {0U, 1U}) {
    servers[index].call({"SET", detail::companion("a", "queue"), "foreign"});
  }
  client.release(got.value);
  run_for(round_trip);
  EXPECT_EQ(redis().call({"EXISTS", "a"}).integer, 0);
}

}  // namespace
}  // namespace redlatch::machines
