#pragma once

// Everything but the hiredis connection, for those who bring their own.

#include <redlatch/basic_client.hpp>
#include <redlatch/election.hpp>
#include <redlatch/fair_mutex.hpp>
#include <redlatch/multi_mutex.hpp>
#include <redlatch/mutex.hpp>
#include <redlatch/prometheus.hpp>
#include <redlatch/recursive_mutex.hpp>
#include <redlatch/redisson_mutex.hpp>
#include <redlatch/scoped_lock.hpp>
#include <redlatch/semaphore.hpp>
#include <redlatch/shared_mutex.hpp>
#include <redlatch/striped_mutex.hpp>
