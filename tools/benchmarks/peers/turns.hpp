#pragma once

#include <chrono>
#include <cstdint>
#include <iostream>

namespace tenon::bench {

/// Takes a contender's turns: reads a number of calls, makes them, and prints their seconds.
template <typename Call>
void serve_turns(const Call& call) {
  using Clock = std::chrono::steady_clock;

  for (int64_t calls = 0; std::cin >> calls;) {
    const Clock::time_point start = Clock::now();
    for (int64_t done = 0; done < calls; ++done) {
      call();
    }
    std::cout << std::chrono::duration<double>(Clock::now() - start).count() << '\n' << std::flush;
  }
}

}  // namespace tenon::bench
