/// Threads that bring out races, however many cores there are and however busy.
#pragma once

#include <cstdint>
#include <functional>

namespace tenon::opctl::check {

/// It gets the number of its thread, and must not throw.
using ThreadTask = std::function<void(int)>;

/// Runs a task on each of `count` threads. They take turns, which a timer ends at any instruction.
void run_interleaved(int count, uint64_t seed, const ThreadTask& task);

/// Starts them at one moment, on all cores. Only that can tear an update of a single instruction.
void run_together(int count, const ThreadTask& task);

}  // namespace tenon::opctl::check
