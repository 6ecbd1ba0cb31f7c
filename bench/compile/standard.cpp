// The baseline for compile time.

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
