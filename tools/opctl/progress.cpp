#include "opctl/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tenon/core/text.hpp>
#include <utility>

#include "opctl/timing.hpp"

namespace tenon::opctl {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

const Clock::time_point process_start = Clock::now();
std::atomic<bool> is_progress_drawn = false;

bool can_draw_progress() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (can_draw_progress()) {
    painter_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
  }
}

void Progress::show(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::draw_until(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPeriod(250);

  // A line that wrapped could not be erased.
  constexpr int kMostColumns = 64;

  std::condition_variable_any alarm;
  std::unique_lock lock(mutex_);
  while (!alarm.wait_for(lock, stop, kPeriod, [&stop] { return stop.stop_requested(); })) {
    const std::string line =
        fmt::format("{}{:.{}}... {:.1f} s", kEraseLine, printable(activity_), kMostColumns,
                    Seconds(Clock::now() - process_start).count());
    std::fputs(line.c_str(), stderr);
    is_progress_drawn = true;
  }
  erase_progress();
}

void erase_progress() {
  if (is_progress_drawn.exchange(false)) {
    std::fputs(kEraseLine, stderr);
  }
}

}  // namespace tenon::opctl
