#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

namespace tenon::opctl {

/// While it lives, a line on stderr says what opctl is doing, and for how long it has run. There is
/// none unless stderr is a terminal, or for work that is over at once. It must end before a report
/// is printed.
class Progress {
 public:
  explicit Progress(std::string activity);

  void show(std::string activity);

 private:
  void draw_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::string activity_;
  std::jthread painter_;
};

/// Takes the line away until it is next drawn, so that another can be written.
void erase_progress();

}  // namespace tenon::opctl
