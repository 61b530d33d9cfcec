#pragma once

#include <chrono>
#include <cstdint>
#include <iostream>
#include <thread>
#include <vector>

namespace tenon::bench {

/// Takes a contender's turns: reads a number of calls, makes them, and prints their seconds. Each
/// of the `callers` makes them all, on a thread of its own.
template <typename Call>
void serve_turns(const Call& call, int callers = 1) {
  using Clock = std::chrono::steady_clock;

  for (int64_t calls = 0; std::cin >> calls;) {
    const auto make_calls = [&call, calls] {
      for (int64_t done = 0; done < calls; ++done) {
        call();
      }
    };

    const Clock::time_point start = Clock::now();
    std::vector<std::jthread> others(callers - 1);
    for (std::jthread& other : others) {
      other = std::jthread(make_calls);
    }
    make_calls();
    others.clear();
    std::cout << std::chrono::duration<double>(Clock::now() - start).count() << '\n' << std::flush;
  }
}

}  // namespace tenon::bench
