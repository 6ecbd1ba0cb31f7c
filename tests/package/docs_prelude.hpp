#pragma once

// What the C++ in the manual may use without declaring it. Nothing here is ever linked.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <mutex>
#include <shared_mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <redlatch/redlatch.hpp>

using namespace std::chrono_literals;

extern redlatch::client client;
extern redlatch::mutex stock;
extern std::string url;
extern std::string row;
extern std::stop_token stop;

struct fenced_store {
  bool write(const std::string& value, std::uint64_t fence);
};
extern fenced_store store;

void sell();
void work();
void reindex(std::stop_token stop);
std::string charge(const std::string& order);
void reconcile(const std::string& order);
void write_report(std::chrono::system_clock::time_point due, std::stop_token stop);
