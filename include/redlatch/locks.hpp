#pragma once

// Everything that a file can do with a client that it is given. It leaves out the engine, and so
// compiles quickly.

#include <redlatch/election.hpp>
#include <redlatch/fair_mutex.hpp>
#include <redlatch/multi_mutex.hpp>
#include <redlatch/mutex.hpp>
#include <redlatch/once.hpp>
#include <redlatch/periodic.hpp>
#include <redlatch/prometheus.hpp>
#include <redlatch/recursive_mutex.hpp>
#include <redlatch/redisson_mutex.hpp>
#include <redlatch/scoped_lock.hpp>
#include <redlatch/semaphore.hpp>
#include <redlatch/shared_mutex.hpp>
#include <redlatch/striped_mutex.hpp>
