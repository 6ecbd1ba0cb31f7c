#pragma once

#include <algorithm>
#include <chrono>
#include <list>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/connection.hpp>
#include <redlatch/detail/net/pipeline.hpp>

namespace redlatch::detail::net {

/// Requests that name their server, which may be a replica. Their links close soon after use.
class direct_requests {
 public:
  explicit direct_requests(connection_settings settings) : settings_{std::move(settings)} {
    settings_.role = server_role::any_data_server;
    settings_.database = 0;
  }

  void submit(request& batch, std::string_view address) {
    const std::size_t colon = address.rfind(':');
    const auto server =
        make_endpoint(address.substr(0, colon), parse_port(address.substr(colon + 1)));
    if (!server) {
      batch.replies.clear();
      fill_replies(batch, batch.commands.size(), reply_type::not_sent,
                   {errc::invalid_argument, "its address is not valid"});
      refused_.push_back({&batch});
      return;
    }
    const auto found = std::ranges::find_if(
        links_, [&](const direct_link& each) { return each.link().server() == *server; });
    (found != links_.end() ? *found : links_.emplace_back(settings_, *server)).submit({&batch});
  }

  void prepare(poll_set& polls) {
    for (direct_link& each : links_) {
      each.prepare(polls, true);
      polls.wake_by(each.idle() ? each.close_at : never);
    }
    polls.wake_by(refused_.empty() ? never : polls.now);
  }

  void advance(const poll_set& polls, std::vector<job>& done) {
    done.insert(done.end(), refused_.begin(), refused_.end());
    refused_.clear();
    links_.remove_if([&](direct_link& each) {
      each.close_at = each.idle() ? each.close_at : polls.now + idle_time;
      each.advance(polls, true, done);
      return each.idle() && polls.now >= each.close_at;
    });
  }

 private:
  static constexpr std::chrono::milliseconds idle_time{200};

  struct direct_link : pipeline {
    using pipeline::pipeline;
    clock::time_point close_at;
  };

  connection_settings settings_;
  std::list<direct_link> links_;
  std::vector<job> refused_;
};

}  // namespace redlatch::detail::net
