#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <redlatch/detail/lock/admin_ops.hpp>

namespace redlatch::detail {

/// Finds the locks under a prefix, for `list` and `sweep`. It goes through each server of each node
/// with `SCAN`, and inspects every page of keys before it asks for the next.
class scan_op final : public cancellable {
 public:
  /// What to find.
  enum class target : std::uint8_t { held, stuck, stuck_and_remove };

  /// Gives the locks in order of name.
  static cancel_handle start(lock_core& core, std::string_view prefix, target wanted,
                             completion<std::vector<lock_info>> on_done) {
    check_size("the prefix", prefix, max_name_size);
    if (wanted != target::held && prefix.empty()) {
      reject("sweep needs a prefix, so that it never ranges over a whole database by mistake");
    }
    const auto op = std::make_shared<scan_op>(core, prefix, wanted, std::move(on_done));
    check_admin_call(core, op->key_prefix_);
    core.running.add(op);
    op->begin_node();
    return op;
  }

  scan_op(lock_core& core, std::string_view prefix, target wanted,
          completion<std::vector<lock_info>> on_done)
      : core_{core},
        key_prefix_{core.nodes.options.key_prefix + std::string{prefix}},
        wanted_{wanted},
        failed_nodes_{core.nodes.size()},
        on_done_{std::move(on_done)} {}

  /// It ends after the page that it is on.
  void cancel() override { cancelled_ = true; }

 private:
  void begin_node() {
    if (node_ == core_.nodes.size()) {
      finish({});
      return;
    }
    slots_ = {-1};
    cursor_ = "0";
    knows_shards_ = !core_.nodes.cluster;
    scan_page();
  }

  void scan_page() {
    if (cancelled_) {
      finish(core_.refusal(key_prefix_)
                 .value_or(core_.nodes.about_lock(key_prefix_,
                                                  {errc::cancelled, "the scan was cancelled"})));
      return;
    }
    const auto make = [this](const std::string& prefix) {
      return store_request{
          .commands = {{"SCAN", cursor_, "MATCH", prefix_pattern(prefix), "COUNT", "500"}},
          .slot = slots_.back()};
    };
    const auto read = [](const quorum_request& asked) {
      reply page;
      asked.for_each_result([&page](const node_result& each) { page = each.answer; });
      return page;
    };
    ask_about_each<reply>(core_.nodes, {key_prefix_}, only(node_), make, read,
                          [this](const outcome<std::vector<reply>>& page) {
                            if (!handle_error(page.error)) {
                              on_page(page.value.front().elements);
                            }
                          });
  }

  void on_page(const std::vector<reply>& halves) {
    // A Cluster's slot map comes with the first request, which went to any of its servers.
    if (!std::exchange(knows_shards_, true)) {
      slots_ = core_.nodes.loop.nodes()[node_]->shards();
      next_page(false);
      return;
    }
    cursor_ = halves.size() == 2 ? halves[0].text : "0";
    keys_.clear();
    for (std::size_t index = 0; halves.size() == 2 && index < halves[1].elements.size(); ++index) {
      const std::string& key = halves[1].elements[index].text;
      if (key.starts_with(key_prefix_) && !contains(key, companion_mark)) {
        keys_.push_back(key);
      }
    }
    inspect_keys(core_.nodes, keys_, [this](const outcome<std::vector<inspect_reply>>& seen) {
      if (!handle_error(seen.error)) {
        on_inspected(seen.value);
      }
    });
  }

  void on_inspected(const std::vector<inspect_reply>& seen) {
    std::vector<std::string> to_remove;
    for (std::size_t index = 0; index < seen.size(); ++index) {
      lock_info info = seen[index].describe(core_.nodes.name_of(keys_[index]));
      const bool held = info.kind != lock_kind::none && info.kind != lock_kind::foreign;
      if (wanted_ == target::stuck_and_remove && seen[index].is_stuck()) {
        to_remove.push_back(keys_[index]);
      } else if (wanted_ == target::held ? held : seen[index].is_stuck()) {
        found_.insert_or_assign(keys_[index], std::move(info));
      }
    }
    force_unlock_keys(core_.nodes, to_remove, true,
                      [this, to_remove](const outcome<std::vector<bool>>& removed) {
                        for (std::size_t index = 0; index < to_remove.size(); ++index) {
                          if (removed.value[index]) {
                            found_[to_remove[index]].name = core_.nodes.name_of(to_remove[index]);
                          }
                        }
                        if (!handle_error(removed.error)) {
                          next_page(cursor_ == "0");
                        }
                      });
  }

  void next_page(bool server_is_done) {
    if (server_is_done) {
      slots_.pop_back();
    }
    if (slots_.empty()) {
      ++node_;
      begin_node();
    } else {
      scan_page();
    }
  }

  // Goes on without a node that is down, if a majority is left. Returns whether there was an error.
  bool handle_error(const std::optional<failure>& error) {
    if (!error) {
      return false;
    }
    ++failed_nodes_.failed;
    if (error->transient() && !failed_nodes_.majority_unreachable()) {
      ++node_;
      begin_node();
    } else {
      finish(error);
    }
    return true;
  }

  void finish(std::optional<failure> error) {
    const auto self = core_.running.remove(*this);
    std::vector<lock_info> locks;
    locks.reserve(found_.size());
    for (auto& [key, info] : found_) {
      locks.push_back(std::move(info));
    }
    on_done_({std::move(locks), std::move(error)});
  }

  lock_core& core_;
  std::string key_prefix_;
  target wanted_;
  quorum_count failed_nodes_;
  completion<std::vector<lock_info>> on_done_;
  std::map<std::string, lock_info> found_;  // `SCAN` may give a key more than once.
  std::size_t node_ = 0;
  std::vector<int> slots_;  // One for each of the node's servers that is left; the last is next.
  std::string cursor_;
  std::vector<std::string> keys_;  // Of the present page.
  bool knows_shards_ = false;
  bool cancelled_ = false;
};

}  // namespace redlatch::detail
